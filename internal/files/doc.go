// Package files gathers the packages that know the workspace's files. It holds no
// code of its own.
//
//   - workspace has the path rules, and the one path that every write takes.
//   - tree walks the workspace, and tells its subscribers what has changed.
//   - seen remembers which version of each file the model has been shown.
//   - ignore applies git's ignore rules, and glob matches the tools' patterns.
//   - gitdir reads a git repository without running git, and gitindex its index.
//
// A relative path has slashes and no symlink, and starts at the workspace's root,
// which is ".".
//
// A hidden path is one that --hide covers, or loomtools' own state. No tool shows
// or changes it. An ignored path is one that git would ignore. Searches and
// recursive listings pass over it unless they are asked not to.
//
// A stamp is a file's inode, size and times. It changes when the file does.
//
// A subscriber is whatever must hear of changes, such as the history. Its cursor
// holds the changes that it has not yet asked for. A rescan is the signal that
// changes may have been missed, so that it must look at everything again.
package files
