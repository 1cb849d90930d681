// Package version tells which release is running.
package version

import "runtime/debug"

// stamped is set by the release build, with -ldflags -X.
var stamped string

// String returns the release's version, the module's, or "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "example.com/loomtools" && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
