package code

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

// sample is a tiny project in which lib declares Cat.name and Dog.name, and main calls each.
type sample struct {
	language, lib, main string
	files               texts
	method              string
	// broken is lib with a parameter added to Cat's method.
	broken [2]string
	// declared is the line of Cat's method, and called that of its call. Dog's call follows it.
	declared, called int
}

var (
	goSample = sample{
		language: "go", lib: "lib/lib.go", main: "main.go", method: "Name", declared: 6, called: 6,
		broken: [2]string{"(Cat) Name(", "(Cat) Name(n int"},
		files: texts{
			"go.mod": "module m\n\ngo 1.22\n",
			"lib/lib.go": "package lib\n\ntype Cat struct{}\n\n// It purrs.\nfunc (Cat) Name() string { return \"\" }\n\n" +
				"type Dog struct{}\n\nfunc (Dog) Name() string { return \"\" }\n",
			"main.go": "\ufeffpackage main\r\n\r\nimport \"m/lib\"\r\n\r\nfunc main() {\r\n" +
				"\tprintln(\"é😀\", lib.Cat{}.Name())\r\n\tprintln(lib.Dog{}.Name())\r\n}",
		},
	}
	typeScriptSample = sample{
		language: "typescript", lib: "lib.ts", main: "main.ts", method: "label", declared: 3, called: 1,
		broken: [2]string{"*/\n  label(", "*/\n  label(n: number"},
		files: texts{
			"tsconfig.json": `{"compilerOptions": {"strict": true}}`,
			"lib.ts": "export class Cat {\n  /** It purrs. */\n  label() { return '' }\n}\n" +
				"export class Dog {\n  label() { return '' }\n}\n",
			"main.ts": "\ufeffimport {Cat, Dog} from './lib'; console.log('é😀', new Cat().label())\r\nnew Dog().label()",
		},
	}
	pythonSample = sample{
		language: "python", lib: "lib.py", main: "main.py", method: "label", declared: 2, called: 1,
		broken: [2]string{"Cat:\n    def label(self", "Cat:\n    def label(self, n"},
		files: texts{
			"pyproject.toml": "",
			"lib.py": "class Cat:\n    def label(self):\n        \"\"\"It purrs.\"\"\"\n        return ''\n\n" +
				"class Dog:\n    def label(self):\n        return ''\n",
			"main.py": "\ufefffrom lib import Cat, Dog; print('é😀', Cat().label())\r\nDog().label()",
		},
	}
	cSample = sample{
		language: "c", lib: "lib.hpp", main: "main.cpp", method: "label", declared: 3, called: 3,
		broken: [2]string{"purrs.\n  int label(", "purrs.\n  int label(int n"},
		files: texts{
			"compile_flags.txt": "-std=c++17\n",
			"lib.hpp":           "struct Cat {\n  // It purrs.\n  int label() { return 1; }\n};\nstruct Dog {\n  int label() { return 2; }\n};\n",
			"main.cpp":          "#include \"lib.hpp\"\r\nint main() {\r\n  /* é😀 */ Cat().label();\r\n  Dog().label();\r\n}",
		},
	}
	rustSample = sample{
		language: "rust", lib: "src/pets.rs", main: "src/main.rs", method: "label", declared: 4, called: 3,
		broken: [2]string{"purrs.\n    pub fn label(&self", "purrs.\n    pub fn label(&self, _n: u8"},
		files: texts{
			"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"Cargo.lock": "version = 3\n\n[[package]]\nname = \"m\"\nversion = \"0.1.0\"\n",
			"src/pets.rs": "pub struct Cat;\nimpl Cat {\n    /// It purrs.\n    pub fn label(&self) {}\n}\n" +
				"pub struct Dog;\nimpl Dog {\n    pub fn label(&self) {}\n}\n",
			"src/main.rs": "mod pets;\r\nfn main() {\r\n    /* é😀 */ pets::Cat.label();\r\n    pets::Dog.label();\r\n}",
		},
	}
)

func TestRealServers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		sample
		program string
		args    []string
		// optional servers are tried if someone has put them there.
		optional bool
	}{
		{goSample, "bin/gopls", nil, false},
		{typeScriptSample, "node_modules/.bin/tsc", []string{"--lsp", "--stdio"}, false},
		{typeScriptSample, "older/node_modules/.bin/typescript-language-server", []string{"--stdio"}, false},
		{pythonSample, "node_modules/.bin/pyright-langserver", []string{"--stdio"}, false},
		{pythonSample, "bin/ty", []string{"server"}, true},
		{cSample, "bin/clangd", nil, true},
		{rustSample, "bin/rust-analyzer", nil, true},
	} {
		t.Run(filepath.Base(c.program), func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(filepath.Join(os.Getenv(testkit.ServersVariable), c.program)); err != nil && c.optional {
				t.Skipf("%s is not in $%s", c.program, testkit.ServersVariable)
			}
			program := testkit.Installed(t, c.program)
			var options Options
			if c.args != nil {
				options.Languages = []Language{{Name: c.language, Commands: [][]string{append([]string{program}, c.args...)}}}
			}
			f := open(t, c.files, options)
			c.tryDiagnostics(f)
			c.tryNavigation(f)
			c.tryKeyword(f)
			c.tryRename(f)
			c.tryLoneCR(f)
		})
	}
}

func (s sample) call(offset int) string { return fmt.Sprint(s.main, ":", s.called+offset) }

// expectPlaces is expect for servers whose word comes with a caveat.
func (f *fixture) expectPlaces(report Report, places ...string) {
	f.t.Helper()
	if !slices.Equal(placesOf(report), places) || report.Pending {
		f.t.Fatalf("want %v, got %+v", places, report)
	}
}

func (s sample) tryDiagnostics(f *fixture) {
	good := s.files[s.lib]
	broken := strings.Replace(good, s.broken[0], s.broken[1], 1)
	f.expect(f.write(texts{s.lib: broken}), s.call(0))
	f.expect(f.write(texts{s.lib: broken + "\n"}))
	f.writeOutside(texts{s.lib: good})
	f.expectPlaces(f.present())
	f.writeOutside(texts{s.lib: broken})
	f.expectPlaces(f.present(), s.call(0))
	f.expect(f.write(texts{s.lib: good}))
	if report := f.write(texts{s.lib: gone}); len(report.Diagnostics) == 0 {
		f.t.Fatalf("removing %s broke nothing: %+v", s.lib, report)
	}
	f.writeOutside(texts{s.lib: good})
	f.expectPlaces(f.present())
}

func (s sample) tryNavigation(f *fixture) {
	t := f.t
	declaration := fmt.Sprint(s.lib, ":", s.declared)
	mapped, err := f.Outline(t.Context(), s.lib, "Cat."+s.method)
	if err != nil || !mapped.Exact || len(mapped.Symbols) != 1 || mapped.Symbols[0].Line != s.declared {
		t.Fatalf("the outline is %+v: %v", mapped, err)
	}
	defined, err := f.Definition(t.Context(), f.query(s.method, s.main, s.called))
	if err != nil || !slices.Equal(linesOf(defined), []string{declaration}) || !regexp.MustCompile(`\s+It purrs\.`).MatchString(defined.About) {
		t.Fatalf("the definition is %+v: %v", defined, err)
	}
	used, err := f.References(t.Context(), f.query("Cat."+s.method, "", 0))
	if err != nil || !slices.Equal(linesOf(used), slices.Sorted(slices.Values([]string{declaration, s.call(0)}))) {
		t.Fatalf("the references are %+v: %v", used, err)
	}
	for _, path := range []string{"", s.main} {
		_, err = f.References(t.Context(), f.query(s.method, path, 0))
		if !fault.Is(err, fault.Invalid) {
			t.Fatalf("an ambiguous name gave %v", err)
		}
		testkit.Contains(t, err.Error(), "Cat."+s.method+" at "+declaration, "Dog."+s.method)
	}
	if _, err := f.Definition(t.Context(), f.query("Dog."+s.method, s.main, s.called)); !fault.Is(err, fault.NotFound) {
		t.Fatalf("a symbol that is not on the line gave %v", err)
	}
}

func (s sample) tryKeyword(f *fixture) {
	if s.language == "rust" { // which can escape any
		return
	}
	_, err := f.Rename(f.t.Context(), f.query("Dog", s.lib, 0), "return")
	if !fault.Is(err, fault.Invalid) {
		f.t.Fatalf("a rename to a keyword gave %v", err)
	}
	if s.language == "typescript" {
		_, err := f.Rename(f.t.Context(), f.query("Cat."+s.method, "", 0), "delete")
		testkit.Must(f.t, err)
	}
}

// tryLoneCR expects the same lines as without it, since read_file ends none there.
func (s sample) tryLoneCR(f *fixture) {
	if s.language == "c" { // clangd counts it in its answers, but not in questions
		return
	}
	s.files = maps.Clone(s.files)
	for _, rel := range []string{s.lib, s.main} {
		s.files[rel] = "\r\r" + strings.TrimPrefix(s.files[rel], "\ufeff")
	}
	f.writeOutside(s.files)
	s.tryNavigation(f)
	f.expect(f.write(texts{s.lib: strings.Replace(s.files[s.lib], s.broken[0], s.broken[1], 1)}), s.call(0))
	f.writeOutside(s.files)
	s.tryRename(f)
}

func (s sample) tryRename(f *fixture) {
	renaming, err := f.Rename(f.t.Context(), f.query("Cat."+s.method, "", 0), s.method+"2")
	testkit.Must(f.t, err)
	f.expect(f.update(renaming.Plan))
	for _, rel := range []string{s.lib, s.main} {
		if want := strings.Replace(s.files[rel], s.method+"(", s.method+"2(", 1); f.read(rel) != want {
			f.t.Fatalf("%s is %q", rel, f.read(rel))
		}
	}
}

func TestAMonorepoIsCheckedAcrossItsModules(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	f := open(t, texts{
		"lib/go.mod":     "module lib\n\ngo 1.22\n",
		"lib/lib.go":     "package lib\n\nfunc Old() {}\n",
		"lib/secret.go":  "package lib\n\nfunc classified() { Old() }\n",
		"app/go.mod":     "module app\n\ngo 1.22\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n",
		"app/main.go":    "package main\n\nimport \"lib\"\n\nfunc main() { lib.Old() }\n",
		"other/go.mod":   "module other\n\ngo 1.22\n",
		"other/other.go": "package other\n",
	}, Options{}, "secret.go")
	used, err := f.References(t.Context(), f.query("lib.Old", "", 0))
	if err != nil || !slices.Equal(linesOf(used), []string{"app/main.go:5", "lib/lib.go:3"}) {
		t.Fatalf("the references are %+v: %v", used, err)
	}
	if _, err := f.Definition(t.Context(), f.query("classified", "", 0)); !fault.Is(err, fault.NotFound) {
		t.Fatalf("a hidden symbol gave %v", err)
	}
	f.expect(f.write(texts{"lib/lib.go": "package lib\n\nfunc Old(int) {}\n"}), "app/main.go:5")
	if unrelated, _ := f.projectOf("other/other.go"); unrelated.running.Load() {
		t.Fatal("a server was started for a module that does not use the change")
	}
}

func TestARenameCrossesModules(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	f := open(t, texts{
		"lib/go.mod":  "module lib\n\ngo 1.22\n",
		"lib/lib.go":  "package lib\n\nfunc Old() {}\n",
		"app/go.mod":  "module app\n\ngo 1.22\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n",
		"app/main.go": "package main\n\nimport \"lib\"\n\nfunc main() { lib.Old() } // Old\n",
	}, Options{})
	renaming, err := f.Rename(t.Context(), f.query("Old", "app/main.go", 5), "New")
	testkit.Must(t, err)
	f.expect(f.update(renaming.Plan))
	testkit.Contains(t, f.read("app/main.go"), "lib.New() } // Old")
	if !slices.Equal(renaming.Left, []string{"app/main.go"}) {
		t.Errorf("the old name is said to be left in %v", renaming.Left)
	}
	f.expect(f.write(texts{"app/go.mod": "module app\n\ngo 1.22\n"}), "app/main.go:3")
	f.expect(f.write(texts{"app/go.mod": "module app\n\ngo 1.22\nnonsense\n"}), "app/go.mod:4")
}

func TestALineMeansItsDeclarationUnlessTheSymbolSaysOtherwise(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	f := open(t, texts{"go.mod": "module m\n", "a.go": "package a\n\nimport \"errors\"\n\nvar Is = errors.Is\n"}, Options{})
	for symbol, want := range (texts{"Is": "a.go", "errors.Is": "/errors/wrap.go"}) {
		defined, err := f.Definition(t.Context(), f.query(symbol, "a.go", 5))
		if err != nil || !strings.HasSuffix(defined.Locations[0].Path, want) || !strings.Contains(defined.Locations[0].Text, "Is") {
			t.Fatalf("%s is defined by %+v: %v", symbol, defined, err)
		}
	}
}

func TestAFileOutsideTheBuildIsNotCalledClean(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	f := open(t, texts{"go.mod": "module m\n", "a.go": "package a\n"}, Options{})
	const broken = "\npackage a\n\nvar _ = missing\n"
	for name, text := range (texts{"tagged.go": "//go:build rarely\n" + broken, "_old/a.go": broken, "a b/a.go": broken, "a_zos.go": broken}) {
		if report := f.write(texts{name: text}); report.Complete || len(report.Notes) != 1 {
			t.Fatalf("%s: %+v", name, report)
		}
	}
	f.expect(f.write(texts{"other.go": "//go:build windows\n" + broken}), "other.go:5")
}

func TestANewGoPackageIsChecked(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	f := open(t, texts{"go.mod": "module m\n", "a.go": "package a\n\nfunc F() {}\n"}, Options{})
	f.expect(f.present())
	f.expect(f.write(texts{"written/a.go": "package written\n\nvar _ = missing\n"}), "written/a.go:3")
	f.writeOutside(texts{"made/a.go": "package made\n\nimport a \"m\"\n\nvar _ = a.F\n"})
	f.expect(f.write(texts{"a.go": "package a\n"}), "made/a.go:5")
	f.writeOutside(texts{"later/a.go": "package later\n\nvar _ = missing\n"})
	f.expect(f.present(), "later/a.go:3", "made/a.go:5", "written/a.go:3")
	report, err := f.Present(t.Context(), f.query("", "go.mod", 0).Scope)
	testkit.Must(t, err)
	f.expect(report)
}

func TestAnEmbeddedFileIsFollowed(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "bin/gopls")
	const embedding = "package a\n\nimport _ \"embed\"\n\n//go:embed page.txt\nvar Page string\n"
	f := open(t, texts{"go.mod": "module m\n\ngo 1.22\n", "a.go": embedding}, Options{})
	f.expect(f.present(), "a.go:5")
	f.writeOutside(texts{"page.txt": ""})
	f.expect(f.present())
}

func TestAServerDoesNotNameAHiddenFile(t *testing.T) {
	t.Parallel()
	f := open(t, texts{"secret.x": ""}, Options{Languages: fakeLanguage(t, "pull")}, "secret.x")
	report := f.write(texts{"a.x": "BAD open " + f.root + "/secret.x: denied, see " + f.root + "/a.x"})
	testkit.Contains(t, report.Diagnostics[0].Message, "open (a hidden file): denied, see "+f.root+"/a.x")
}

func TestWhatIsImportedAsDataOrThroughALinkIsFollowed(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	f := open(t, texts{
		"tsconfig.json": `{"compilerOptions": {"module": "preserve", "resolveJsonModule": true}}`,
		"data.json":     `{"key": 1}`,
		"real/lib.ts":   "export function f() {}\n",
		"main.ts":       "import data from './data.json'\nimport {f} from './linked/lib'\ndata.key\nf()\nold()\n",
	}, Options{})
	testkit.Must(t, os.Symlink("real", f.root+"/linked"))
	f.expect(f.write(texts{"data.json": `{"other": 1}`}), "main.ts:3")
	f.expect(f.write(texts{"real/lib.ts": "export function f(n: number) {}\n"}), "main.ts:4")
	f.writeOutside(texts{"real/lib.ts": "export function f() {}\n", "data.json": `{"key": 1}`})
	f.expect(f.present(), "main.ts:5")
}

func TestPyrightKeepsNoErrorThatItMetOnTheWay(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/pyright-langserver")
	const good = "class Version: ...\n"
	f := open(t, texts{
		"base.py":   good,
		"middle.py": "from base import Version\n\ndef parse() -> Version:\n    return Version()\n",
		"top.py":    "from middle import parse\n\nparse()\n",
	}, Options{})
	f.expect(f.present())
	f.writeOutside(texts{"base.py": "class Other: ...\n"})
	_, err := f.Present(t.Context(), f.query("", "top.py", 0).Scope)
	testkit.Must(t, err)
	f.writeOutside(texts{"base.py": good})
	f.expect(f.present())
}

func TestUsesAreFoundInFilesThatPyrightDoesNotInclude(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/pyright-langserver")
	const (
		test  = "from lib import parse\n\nparse()\n"
		other = "def parse(): ...\n"
	)
	f := open(t, texts{
		"pyproject.toml":  "[tool.pyright]\ninclude = ['src']\n",
		"src/lib.py":      other,
		"tests/test_a.py": test,
		"tests/other.py":  other,
	}, Options{})
	parse := f.query("parse", "src/lib.py", 0)
	used, err := f.References(t.Context(), parse)
	if err != nil || !slices.Equal(linesOf(used), []string{"src/lib.py:1", "tests/test_a.py:1", "tests/test_a.py:3"}) {
		t.Fatalf("the references are %+v: %v", used, err)
	}
	renaming, err := f.Rename(t.Context(), parse, "read")
	testkit.Must(t, err)
	f.expect(f.update(renaming.Plan))
	if f.read("tests/test_a.py") != strings.ReplaceAll(test, "parse", "read") || f.read("tests/other.py") != other {
		t.Fatalf("the tests are %q and %q", f.read("tests/test_a.py"), f.read("tests/other.py"))
	}
}

func TestIgnoredLibrariesAreFollowed(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	f := open(t, texts{".gitignore": "node_modules\n", "tsconfig.json": "{}", "a.ts": "import {n} from 'dep'\nn.toFixed()\n"}, Options{})
	f.expect(f.present(), "a.ts:1")
	f.writeOutside(texts{"node_modules/dep/index.d.ts": "export const n: string"})
	f.expect(f.present(), "a.ts:2")
}

func TestRestoredLibrariesDoNotUseUpTheCheck(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	f := open(t, texts{"tsconfig.json": "{}", "z.ts": "export const n: number = 1\n"}, Options{})
	restored := texts{"z.ts": "export const n: number = ''\n"}
	for i := range 20 {
		restored[fmt.Sprintf("node_modules/dep%d/package.json", i)] = "{}"
	}
	report := f.write(restored)
	f.expectPlaces(report, "z.ts:1")
	if len(report.Notes) != 1 || report.Complete {
		t.Fatalf("want one note about the libraries, got %+v", report)
	}
}

func TestALargeProjectIsCheckedThroughTheNamesThatChanged(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	files := texts{
		"tsconfig.json": "{}",
		"options.ts":    "export interface Options {\n  a: number\n}\n",
		"run.ts":        "import {Options} from './options'\nexport function run(o: Options) {}\n",
		"main.ts":       "import {run} from './run'\nrun({a: 1})\n",
		"padding.ts":    strings.Repeat("// This keeps the project from being checked whole.\n", 2000),
	}
	f := open(t, files, Options{})
	f.expect(f.write(texts{"options.ts": "export interface Options {\n  a: number\n  needed: number\n}\n"}), "main.ts:2")
	p, _ := f.projectOf("main.ts")
	if p.session.open["padding.ts"] != nil {
		t.Fatal("an unrelated file was checked")
	}
}
