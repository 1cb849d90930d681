// Package tree knows what is in a workspace, and what has changed there. It
// follows no symlink.
//
// A Walk visits the tree in parallel, by git's ignore rules, and List builds a
// listing from one.
//
// A RuleSet works out those rules, from the ignore files, git's settings and its index.
//
// A Cursor is one subscriber's place in the stream of changes. The subscriber
// watches the directories that it cares about, and asks which of their entries
// have been touched since it last asked. All the cursors of a root share one
// watcher, which starts with the first and stops with the last. The watcher has no
// goroutine: events wait in the kernel, and are drained at the moment of asking.
// So an answer includes every change whose system call has returned.
//
// When events may have been lost, the answer is "rescan": the subscriber must look
// at everything again. A blind cursor always answers so. Cursors are blind on macOS,
// on network file systems, and once watches have run out.
//
// A Stamp tells, during a rescan, whether a file has changed.
//
// A Follower does the watching and the listing for a subscriber that only wants
// the paths that have changed, ignored ones included. A Mirror also remembers them,
// and so turns a rescan too into what was added, changed and removed.
//
// A Catalog is the tree in memory, for walks to use in place of the disk. It has a
// Node for each entry and a Shelf for each directory. Its owner can attach notes to
// both, and a note is dropped when what it describes may have changed.
//
// Locks: a mirror or a catalog, a rule set, the table of watchers, then one watcher. The last two are never
// held while a subscriber's code runs.
package tree
