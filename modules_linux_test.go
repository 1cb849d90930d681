package loomtools_test

import (
	"archive/zip"
	"bytes"
	"path/filepath"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

// With no module cache of the user's, the language server has one of its own, which starts empty.
func TestAModuleCanBeImportedAndReadAfterGoGet(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		t.Run(string(mode), func(t *testing.T) { importAfterGoGet(t, mode) })
	}
}

func importAfterGoGet(t *testing.T, mode sandbox.Mode) {
	t.Parallel()
	gopls := testkit.Installed(t, "bin/gopls")
	const manifest = "module dep.test/dep\n"
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range map[string]string{"go.mod": manifest, "dep.go": "package dep\n\nconst Answer = 42\n"} {
		file, err := archive.Create("dep.test/dep@v1.0.0/" + name)
		testkit.Must(t, err)
		_, err = file.Write([]byte(text))
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	proxy := outsideDir(t, map[string]string{
		"dep.test/dep/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"dep.test/dep/@v/v1.0.0.mod":  manifest,
		"dep.test/dep/@v/v1.0.0.zip":  packed.String(),
	})
	tools := openInMode(t, mode, loomtools.Options{
		Env:       []string{"HOME=" + outsideDir(t, nil), "GOPROXY=off", "GOSUMDB=off", "GOFLAGS=-modcacherw"},
		Languages: []loomtools.Language{{Name: "go", Args: []string{gopls}}},
	})
	allow(t, tools, loomtools.GrantRead, "@deps")
	script := "go mod init m && echo 'package m; const A = 1' >a.go && GOPROXY=file://" + proxy + " go get dep.test/dep@v1.0.0"
	testkit.Contains(t, textOf(t, tools, "bash", args{"command": script}), "added dep.test/dep")
	textOf(t, tools, "code", args{"action": "references", "symbol": "A"})

	textOf(t, tools, "write_file", args{"path": "b.go", "content": "package m\n\nimport \"dep.test/dep\"\n\nconst B = dep.Answer\n"})
	type answer struct{ Locations []struct{ Path string } }
	found, text := testkit.OK[answer](t, tools, "code", args{"action": "definition", "symbol": "dep.Answer"})
	if len(found.Locations) != 1 || filepath.Base(found.Locations[0].Path) != "dep.go" {
		t.Fatal(text)
	}
	testkit.Contains(t, textOf(t, tools, "read_file", args{"path": found.Locations[0].Path}), "Answer = 42")
}
