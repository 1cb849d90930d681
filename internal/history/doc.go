// Package history records what each call changes in a workspace, and undoes it.
// Its package store keeps the contents and the log on disk.
//
// File tools tell it their changes through the workspace's write path. For
// commands it compares the tree before and after, and so keeps a copy of every
// file that is not ignored.
//
// # Terms
//
//   - A state is what stands at a path: nothing, or a kind, a mode and contents.
//   - A change is one path's state before and after.
//   - An entry is one numbered record of the log: the changes of a call or of an undo.
//   - A span is the time during which a call runs commands.
//   - An unsure entry holds changes that were made between calls while a job ran.
//     They may be a person's, so only a forced undo takes them back.
//   - An unsaved path is one whose contents the history does not hold, such as an
//     ignored file.
//   - A sole file seems to have come from an unsaved path, and may be the only copy.
//   - Stranded contents could not go back to their old path, so undo leaves their copies.
//   - A quiet finding is one that was there all along, and so is no change.
//
// # Locks
//
// They are taken in this order: the workspace's write lock, History.mu, and the
// store's lock, which keeps other processes out.
package history
