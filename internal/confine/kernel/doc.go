// Package kernel applies a plan, with what the system has: mounts, capabilities,
// Landlock and seccomp on Linux, and Seatbelt on macOS. It runs in the init.
package kernel
