package code

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

func TestAProjectIsCheckedAgainstItsLibraryInAnotherRoot(t *testing.T) {
	t.Parallel()
	const goMain = "package main\n\nimport \"lib\"\nfunc main() { lib.Old() }\n"
	goLib := texts{"go.mod": "module lib\n\ngo 1.22\n", "lib.go": "package lib; func Old() {}\n"}
	const typeScriptMain = "import * as lib from '../lib/lib'\n\n\nlib.Old()\n"
	const typeScriptLib = "export function Old() {}\n"
	for name, c := range map[string]struct {
		program, extension, parameter string
		app, lib                      texts
		// added is the further root, which may hold the main one.
		added string
	}{
		"replace": {"bin/gopls", ".go", "int", texts{
			"go.mod": "module app\n\ngo 1.22\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n", "main.go": goMain,
		}, goLib, "../lib"},
		"go.work": {"bin/gopls", ".go", "int", texts{
			"go.work": "go 1.22\n\nuse .\nuse ../lib\n", "go.mod": "module app\n\ngo 1.22\n", "main.go": goMain,
		}, goLib, "../lib"},
		"go.work above": {"bin/gopls", ".go", "int", texts{
			"../go.work": "go 1.22\n\nuse ./app\nuse ./lib\n", "go.mod": "module app\n\ngo 1.22\n", "main.go": goMain,
		}, goLib, ".."},
		"project reference": {"node_modules/.bin/tsc", ".ts", "n: number", texts{
			"tsconfig.json": `{"references": [{"path": "../lib"}]}`, "main.ts": typeScriptMain,
		}, texts{"tsconfig.json": `{"compilerOptions": {"composite": true}}`, "lib.ts": typeScriptLib}, "../lib"},
		"no manifests": {
			"node_modules/.bin/tsc", ".ts", "n: number", texts{"main.ts": typeScriptMain}, texts{"lib.ts": typeScriptLib}, "../lib",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.Installed(t, c.program)
			f := open(t, c.app, Options{})
			libRoot := filepath.Join(f.root, "../lib")
			testkit.Write(t, libRoot, c.lib)
			f.grant(filepath.Join(f.root, c.added))
			lib := libRoot + "/lib" + c.extension
			good := c.lib["lib"+c.extension]
			broken := strings.Replace(good, "Old(", "Old("+c.parameter, 1)
			call := "main" + c.extension + ":4"

			f.expect(f.write(texts{lib: broken}), call)
			testkit.Write(t, "/", texts{lib: good})
			f.expect(f.present())
			testkit.Write(t, "/", texts{lib: broken})
			f.expect(f.present(), call)
			f.expect(f.write(texts{lib: good + "\n}\n"}), lib+":3")
			f.expect(f.write(texts{lib: good}))

			defined, err := f.Definition(t.Context(), f.query("Old", "main"+c.extension, 4))
			if err != nil || !slices.Equal(linesOf(defined), []string{lib + ":1"}) {
				t.Fatalf("the definition is %+v: %v", defined, err)
			}
			used, err := f.References(t.Context(), f.query("lib.Old", "", 0))
			if err != nil || !slices.Equal(linesOf(used), []string{call, lib + ":1"}) {
				t.Fatalf("the references are %+v: %v", used, err)
			}
			renaming, err := f.Rename(t.Context(), f.query("Old", libRoot, 0), "New")
			testkit.Must(t, err)
			f.expect(f.update(renaming.Plan))
			testkit.Contains(t, f.read("main"+c.extension), "lib.New()")
		})
	}
}

func TestServersFollowTheRootsThatAreGrantedAndRevoked(t *testing.T) {
	t.Parallel()
	further := testkit.Dir(t, texts{"b.x": "BAD further\n", "secret.x": "BAD secret\n"})
	reads := "READ " + further + "/b.x\nREAD " + further + "/secret.x\n"
	f := open(t, texts{"a.x": "BAD main\n"}, Options{Languages: fakeLanguage(t, "pull")}, "secret.x")
	f.expect(f.present(), "a.x:1")
	before := f.server("a.x")

	f.grant(further)
	f.expect(f.present(), further+"/b.x:1", "a.x:1")
	f.expect(f.write(texts{"a.x": reads}), "a.x:1")
	f.expect(f.write(texts{further + "/b.x": "BAD further\nBAD new\n"}), further+"/b.x:2")
	testkit.Eventually(t, "the server from before the grant to end", before.hasExited)
	inside := f.server(further + "/b.x")

	f.grant()
	f.expect(f.write(texts{"a.x": "BAD main\n"}), "a.x:1")
	f.expect(f.present(), "a.x:1")
	testkit.Eventually(t, "the revoked root's server to end", inside.hasExited)
	if _, err := f.projectOf(further + "/b.x"); !fault.Is(err, fault.Unavailable) {
		t.Fatalf("a revoked root gave %v", err)
	}
}

func TestAProjectIsFoundByTheNameOfItsPackage(t *testing.T) {
	t.Parallel()
	language := fakeLanguage(t, "pull")
	f := open(t, texts{
		"shared/x.mod": `name = "@org/utils"`, "app/x.mod": `needs = "@org/utils"`, "other/x.mod": `needs = "@org/other"`,
	}, Options{Languages: language})
	shared, err := f.projectOf("shared/a.x")
	testkit.Must(t, err)
	if others, whole := shared.dependentProjects(t.Context()); !whole || len(others) != 1 || others[0].root != "app" {
		t.Fatalf("got %+v", others)
	}
}
