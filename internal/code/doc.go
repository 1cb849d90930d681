// Package code tells what a change broke, and finds and renames code by name. It
// asks language servers where they are installed, and otherwise does what it can.
//
//   - lsp is the client's side of the Language Server Protocol.
//   - syntax checks one file without a server.
//   - outline lists the declarations of one file without a server.
//
// Terms:
//
//   - A language names some file extensions, and the programs that can serve them.
//   - A manifest is a file, such as go.mod, that marks the root of a project.
//   - A project is one language in one root. It has at most one server, and does one
//     thing at a time.
//   - A session is one run of a project's server. It has its own mirror of each root, and
//     begins each piece of work by passing on what has changed. That is why no answer is stale.
//   - A dependant is a file, or another project, that a change may have broken.
//   - A check finds the errors that some writes brought. Its base is what the written
//     files held before.
//   - To rewind is to show a server the base in place of what is on disk. It gives the
//     errors that were there already, and is needed only if there are errors now.
//   - A check is overdue once its caller has stopped waiting. The next call delivers
//     it, or runs it again if files have changed since.
//
// Locks: a project's turn, then the service's mutex or a session's inbox. The last two are
// never held while waiting.
package code
