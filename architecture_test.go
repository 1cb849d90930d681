package loomtools_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
)

// layers run from the front ends down. A name stands for a subject: a package and
// those below it. A subject imports only from itself and from lower layers.
var layers = [][]string{
	{"cmd"},
	{"internal/cli"},
	{"proxy"},
	{"mcpserver", "modelapi", "remote", "tool/tooltest"},
	{"."},
	{"internal/builtin"},
	{"search", "internal/code"},
	{"internal/find", "internal/history", "internal/run", "internal/web"},
	{"sandbox"},
	{"internal/confine"},
	{"internal/files"},
	{"internal/edit", "internal/call"},
	{"internal/content"},
	{"internal/base"},
	// Package tool defines the error type, so all else lies above it and its helpers.
	{"tool"},
	{"internal/call/habit", "internal/call/batch"},
	{"internal/call/args"},
	{"internal/base/jsontext", "internal/base/words"},
}

var (
	frontEnds = []string{"cmd", "internal/cli", "proxy", "mcpserver", "modelapi", "remote", "tool/tooltest"}
	// A front end that used these would go around the policy.
	behindTheToolset = []string{
		"internal/builtin", "internal/edit", "internal/files/workspace", "internal/files/tree",
		"internal/find", "internal/history", "internal/run", "internal/web/fetch",
	}
	onlyForTesting = []string{"bench", "internal/testkit"}
)

func within(pkg string, subjects ...string) bool {
	return slices.ContainsFunc(subjects, func(subject string) bool {
		return pkg == subject || strings.HasPrefix(pkg, subject+"/")
	})
}

// place returns the most specific subject that holds a package, and its layer.
func place(pkg string) (subject string, layer int) {
	for i, subjects := range layers {
		for _, candidate := range subjects {
			if within(pkg, candidate) && len(candidate) > len(subject) {
				subject, layer = candidate, i
			}
		}
	}
	return subject, layer
}

func mayImport(pkg, imported string) bool {
	subject, layer := place(pkg)
	importedSubject, importedLayer := place(imported)
	goesAroundPolicy := within(pkg, frontEnds...) && within(imported, behindTheToolset...)
	return !goesAroundPolicy && (importedSubject == subject || importedLayer > layer)
}

type sourcePackage struct {
	path       string
	documented bool
	imports    []string // of this module
}

func sourcePackages(t *testing.T) (all []sourcePackage) {
	const format = `{{.ImportPath}} {{len .Doc}} {{join .Imports " "}}`
	out, err := exec.Command("go", "list", "-f", format, "./...").Output()
	testkit.Must(t, err)
	local := strings.NewReplacer("example.com/loomtools/", "", "example.com/loomtools", ".")
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := sourcePackage{path: local.Replace(fields[0]), documented: fields[1] != "0"}
		for _, path := range fields[2:] {
			if imported := local.Replace(path); imported != path {
				pkg.imports = append(pkg.imports, imported)
			}
		}
		all = append(all, pkg)
	}
	return all
}

func TestACallFlowsOneWay(t *testing.T) {
	for _, pkg := range sourcePackages(t) {
		if within(pkg.path, onlyForTesting...) {
			continue
		}
		if subject, _ := place(pkg.path); subject == "" {
			t.Errorf("%s belongs to no layer", pkg.path)
		}
		for _, imported := range pkg.imports {
			if !mayImport(pkg.path, imported) {
				t.Errorf("%s imports %s", pkg.path, imported)
			}
		}
	}
}

func TestEveryPackageIsDescribed(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	testkit.Must(t, err)
	for _, pkg := range sourcePackages(t) {
		if !pkg.documented {
			t.Errorf("%s has no doc comment", pkg.path)
		}
		name := "`" + strings.TrimPrefix(pkg.path, "internal/") + "`"
		if pkg.path != "." && !strings.Contains(string(page), name) {
			t.Errorf("docs/architecture.md does not name %s", name)
		}
	}
}
