// Package base holds no code. The packages below it are small, know nothing of
// tools or workspaces, and may be used by every other subject.
//
//   - fault builds and inspects the one error type.
//   - secret recognises secrets, and holds the one redactor.
//   - netrule decides which hosts may be reached, and dials them.
//   - hostpath knows where loomtools keeps things, and compares paths.
//   - jsontext writes JSON without escaping HTML, within bounds.
//   - literal finds fixed strings, and linematch matches patterns on lines.
//   - words formats sizes, counts and lists, and shortens text.
//   - version names the build.
//
// # Terms
//
// A hint is the part of an error that says what to try next.
//
// A rule is one value of --allow-net: a host or a pattern, with an optional port.
//
// The state directory is where loomtools keeps history and caches. The spare
// directory, under the system's temporary one, stands in for it where it cannot
// be written. A scratch directory lasts as long as the process that locked it.
package base
