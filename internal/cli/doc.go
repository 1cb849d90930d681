// Package cli is the command line: it turns flags and the configuration file into
// loomtools.Options, and prints what the toolset answers. It holds no policy of
// its own, so that the Go API can do whatever a command does.
//
// Its package doctor tries the sandbox for the command of that name.
//
// # Terms
//
// A setting is a flag that is also a key of the configuration file. The command
// line wins over the file. A flag that belongs to one command, such as --json, is
// not a setting.
//
// A usage error is a mistake in the command line or the configuration. It exits
// with 2, and any other failure with 1.
//
// # Adding to it
//
// A setting is a line in flags.go, bound to a field of the options. A command is a
// method of app in a file of its own, and a line in commands.go. After either, run
// the tests with UPDATE_GOLDEN=1 to record it in testdata/flags.txt.
package cli
