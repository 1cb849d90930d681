// Package history records what each call changes in a workspace, and undoes it.
// docs/undo.md says what it promises.
//
// Its packages: store keeps contents, the log and the journals on disk; disk reads
// and sets what stands at a path; gitloss tells whether git lost anything.
//
// # How it works
//
// A file tool's changes come through the workspace's write path (record.go). A
// command has a Recording. Where a supervisor hears its writes, the recording
// keeps each file just before it changes (hear.go), and looks at it again once the
// write is over (settle.go, authorship.go). Elsewhere a baseline copies files beforehand and finds
// what changed (baseline.go, scan.go), and whose doing that was is guessed
// (guess.go). Either way, a cut turns what the recording holds into an entry.
//
// An undo chooses entries (choose.go), folds them into a target for each path
// (sequence.go, aim.go), and has a restorer make the changes (restore.go).
//
// # Terms
//
//   - A state is what stands at a path: nothing, or a kind, contents and metadata.
//   - A change is one path's state before and after.
//   - A path's class says whether git shows it, ignores it, ignores it as build
//     output, or keeps it in a repository. Bulk is build output and git's objects.
//   - An entry is one numbered record of the log: the changes of a call or of an undo.
//   - A run is the entries of one command. A job has several, and so has a command
//     whose paths someone else changed meanwhile.
//   - A step is what a plain undo takes back. A minor entry is none, and is passed over.
//   - A stand-in names contents that were never read, by inode, size and time.
//   - A touch is a path that a running command was heard to write. It has settled
//     once its new state is fixed.
//   - A flood is more writes than can be settled without holding the command up.
//     Its files are read ahead (readahead.go).
//   - A journal holds what is not in the log yet, so that a kill loses nothing.
//   - An unsure entry holds what changed between calls while an unheard job ran. It
//     may be a person's, so only a forced undo takes it back.
//   - A quiet finding of the baseline was there all along, and so is no change.
//
// # Locks
//
// They are taken in this order: the workspace's write lock, History.mu, and the
// store's lock, which keeps other processes out. A command's writes wait for
// History.mu. Reading the log, and copying a large file, need none of them.
package history
