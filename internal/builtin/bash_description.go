package builtin

import (
	"strings"

	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// Reach is what the user's settings let commands do at the start. Grants that come later
// do not change it, since the definitions are fixed while a workspace is open.
type Reach struct {
	sandbox.Policy
	ReadOnly, NoHistory bool
}

// String describes the sandbox to a model, in a sentence.
func (r Reach) String() string {
	if r.Mode == sandbox.Off {
		return "It is not sandboxed: it has the network, and can write wherever the user can."
	}
	network := "no network"
	if len(r.AllowNet) > 0 {
		network = "network only to " + briefly(r.AllowNet, "hosts that the user allowed")
	}
	writable := "the workspace and $TMPDIR"
	switch extra := briefly(r.AllowWrite, "paths that the user allowed"); {
	case r.ReadOnly && extra != "":
		writable = "$TMPDIR and " + extra + "; the workspace is read-only"
	case r.ReadOnly:
		writable = "$TMPDIR; the workspace is read-only"
	case extra != "":
		writable = "the workspace, $TMPDIR and " + extra
	}
	return "It is sandboxed: " + network + ", and writes only in " + writable + ", unless the user allows more."
}

// briefly lists the items if that is short, since a definition is paid for on every request.
func briefly(items []string, instead string) string {
	const longest = 60
	if list := strings.Join(items, ", "); len(list) <= longest {
		return list
	}
	return instead
}

// hints are what an MCP client decides by whether to ask before a command.
func (r Reach) hints() (options []tool.Option) {
	switch {
	case r.Mode == sandbox.Off || len(r.AllowNet) > 0:
		return []tool.Option{tool.OpenWorld()}
	case r.ReadOnly && len(r.AllowWrite) == 0:
		return []tool.Option{tool.ReadOnly()}
	}
	return nil
}

func bashDescription(reach Reach) string {
	changes := " Changed files are listed."
	if reach.NoHistory {
		changes = ""
	}
	return "Run a shell command in the workspace root. Each call starts afresh, with empty stdin. " + reach.String() +
		" Long output is cut to its start, its end and what looks like failures, so there is no need for head or tail." +
		changes + " For servers and long tasks, use background, then job."
}
