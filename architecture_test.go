package loomtools_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
)

// layers run from the front ends down. A package imports only from its own layer
// and those below, and front ends skip the tools and the engines.
var layers = [][]string{
	{"cmd/loomtools", "internal/cli", "internal/cli/doctor"},
	{"mcpserver", "modelapi", "proxy", "tool/tooltest"},
	{"."},
	{"internal/builtin", "search"},
	{"tool"},
	engines,
	{"internal/files/workspace", "sandbox"},
	nil, // all the others are helpers, which anyone may use
}

var engines = []string{"internal/web/fetch", "internal/find/grep", "internal/history", "internal/run/jobs", "internal/files/tree"}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return layer == nil || slices.Contains(layer, pkg) })
}

func TestACallFlowsOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{len .Doc}} {{join .Imports " "}}`, "./...").Output()
	testkit.Must(t, err)
	local := strings.NewReplacer("example.com/loomtools/", "", "example.com/loomtools", ".")
	behindTheRegistry := append([]string{"internal/builtin", "internal/files/workspace", "internal/edit/match", "internal/edit/patch"}, engines...)
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := local.Replace(fields[0])
		if fields[1] == "0" {
			t.Errorf("%s has no doc comment", pkg)
		}
		if pkg == "bench" || pkg == "internal/testkit" {
			continue
		}
		for _, path := range fields[2:] {
			imported := local.Replace(path)
			if imported != path && (layerOf(imported) < layerOf(pkg) || imported == "internal/testkit" || layerOf(pkg) < 2 && slices.Contains(behindTheRegistry, imported)) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
