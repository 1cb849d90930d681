// Package supervisor answers the system calls that seccomp passes up from commands.
package supervisor
