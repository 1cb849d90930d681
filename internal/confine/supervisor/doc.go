// Package supervisor hears what commands are about to do. Each runner has a seccomp
// filter that holds some system calls, of all its descendants, until the caller
// answers them on a listener. So a call's listener tells whose command made it.
//
// Most calls are only heard, and then let through. That is no security boundary:
// another thread can change the arguments after they have been read. Where the
// supervisor decides, it therefore does the act itself, on its own copy of what it
// checked. It does so for a file that needs vetting, for the sockets of commands
// that share the host's network, and for every change in a delegated directory: one
// that Landlock closes to commands because it holds a guarded file.
package supervisor
