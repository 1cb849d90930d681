package code

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/code/lsp"
)

// Language says which programs serve which files.
type Language struct {
	Name string
	// Extensions have their dot.
	Extensions []string
	// Commands are tried in order, until one answers.
	Commands [][]string
	// Manifests are the names of the files that mark a project's root.
	Manifests []string
	// Settings answer the server's questions about its configuration.
	Settings map[string]any
	// Initialization is the server's initializationOptions.
	Initialization map[string]any

	install string
	// caveat says what the server cannot find.
	caveat string
	// garblesPlainHover means that in plain text a server runs the signature into the docs.
	garblesPlainHover bool
	// needsManifest means that a file outside any project has no server.
	needsManifest bool
	// rereadsManifest means that the server takes in a changed manifest before its next answer.
	rereadsManifest bool
	// umbrella names a manifest whose outermost copy joins the projects below it.
	umbrella string
	// locks are files that pin dependencies, and libraries the directories that hold them.
	locks, libraries []string
	// unwatched directories are large, and mean nothing to the server.
	unwatched []string
	// localBin is where a project keeps its own copy of the server, and userBin where a user may.
	localBin, userBin string
	// launcher, if any, is put before the command.
	launcher []string
}

// unpackModules is for a sandbox whose module cache starts empty, and is filled from the
// other caches through file:// proxies. gopls uses proxies only while it starts, and would
// never find a module that go.mod requires but that no file has imported yet.
const unpackModules = `local_proxies=$(printf %s "$GOPROXY" | grep -o 'file://[^,|]*' | paste -s -d , -)
if [ -n "$local_proxies" ]; then
	GOPROXY=$local_proxies GONOPROXY=none GOSUMDB=off go mod download </dev/null >/dev/null 2>&1
fi
exec "$@"`

func builtInLanguages() []Language {
	gopls := lsp.Object{
		"diagnosticsDelay": "1h", // it is asked each time, and would otherwise do the work twice
		"staticcheck":      false,
		"linksInHover":     false,
		"analyses":         lsp.Object{"fmtappendf": false}, // a matter of style that it gives as a warning
	}
	rustAnalyzer := lsp.Object{"checkOnSave": false}
	return []Language{{
		Name:            "go",
		Extensions:      []string{".go"},
		Commands:        [][]string{{"gopls"}},
		Manifests:       []string{"go.mod", "go.work"},
		Settings:        lsp.Object{"gopls": gopls},
		Initialization:  gopls,
		install:         "go install golang.org/x/tools/gopls@latest",
		needsManifest:   true,
		rereadsManifest: true,
		umbrella:        "go.work",
		locks:           []string{"go.sum", "go.work.sum", "modules.txt"},
		unwatched:       []string{"node_modules"},
		userBin:         "~/go/bin",
		launcher:        []string{"sh", "-c", unpackModules, "sh"},
	}, {
		Name:           "typescript",
		Extensions:     []string{".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"},
		Commands:       [][]string{{"tsc", "--lsp", "--stdio"}, {"typescript-language-server", "--stdio"}},
		Manifests:      []string{"tsconfig.json", "jsconfig.json", "package.json"},
		Initialization: lsp.Object{"disableAutomaticTypingAcquisition": true, "tsserver": lsp.Object{"useSyntaxServer": "never"}},
		install:        "npm install -g typescript@7, or for an older TypeScript, typescript-language-server",
		libraries:      []string{"node_modules"},
		localBin:       "node_modules/.bin",

		garblesPlainHover: true,
	}, {
		Name:       "python",
		Extensions: []string{".py", ".pyi"},
		Commands:   [][]string{{"pyright-langserver", "--stdio"}, {"basedpyright-langserver", "--stdio"}, {"ty", "server"}},
		Manifests:  []string{"pyrightconfig.json", "ty.toml", "pyproject.toml", "setup.py", "setup.cfg"},
		install:    "npm install -g pyright, or uv tool install ty",
		libraries:  []string{"site-packages"},
		unwatched:  []string{"node_modules", "__pycache__"},
		localBin:   ".venv/bin",
	}, {
		Name:           "rust",
		Extensions:     []string{".rs"},
		Commands:       [][]string{{"rust-analyzer"}},
		Manifests:      []string{"Cargo.toml"},
		Settings:       lsp.Object{"rust-analyzer": rustAnalyzer},
		Initialization: rustAnalyzer,
		install:        "rustup component add rust-analyzer rust-src",
		caveat:         "rust-analyzer finds only some errors; cargo check finds all.",
		needsManifest:  true,
		umbrella:       "Cargo.toml",
		locks:          []string{"Cargo.lock"},
		unwatched:      []string{"node_modules", "target"},
		// Build scripts need somewhere to write, and only the sandbox knows its $TMPDIR.
		launcher: []string{"sh", "-c", `CARGO_TARGET_DIR="${TMPDIR:-/tmp}/target" exec "$@"`, "sh"},
	}, {
		Name:       "c",
		Extensions: []string{".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"},
		Commands:   [][]string{{"clangd", "--background-index=false", "--use-dirty-headers", "--log=error"}},
		Manifests:  []string{"compile_commands.json", "compile_flags.txt", ".clangd"},
		install:    "your system's clangd package",
		unwatched:  []string{"node_modules"},
	}}
}

// withConfigured puts the user's languages first. One with the name of a built-in
// language changes only the parts of it that it sets.
func withConfigured(configured []Language) []*Language {
	builtIn := builtInLanguages()
	var all []*Language
	for _, user := range configured {
		i := slices.IndexFunc(builtIn, func(l Language) bool { return l.Name == user.Name })
		if i < 0 {
			user.unwatched = []string{"node_modules"}
			all = append(all, &user)
			continue
		}
		all = append(all, builtIn[i].changedBy(user))
		builtIn = slices.Delete(builtIn, i, i+1)
	}
	for i := range builtIn {
		all = append(all, &builtIn[i])
	}
	return all
}

func (l Language) changedBy(user Language) *Language {
	if user.Commands != nil {
		l.Commands = user.Commands
		l.install = ""
		l.localBin = ""
	}
	if len(user.Extensions) > 0 {
		l.Extensions = user.Extensions
	}
	if len(user.Manifests) > 0 {
		l.Manifests = user.Manifests
	}
	if user.Settings != nil {
		l.Settings = overlaid(l.Settings, user.Settings)
	}
	if user.Initialization != nil {
		l.Initialization = overlaid(l.Initialization, user.Initialization)
	}
	return &l
}

// overlaid merges two trees of settings, in which top wins.
func overlaid(bottom, top map[string]any) map[string]any {
	merged := make(map[string]any)
	for key, value := range bottom {
		merged[key] = value
	}
	for key, value := range top {
		if table, isTable := value.(map[string]any); isTable {
			below, _ := merged[key].(map[string]any)
			value = overlaid(below, table)
		}
		merged[key] = value
	}
	return merged
}

func (l *Language) isSource(rel string) bool { return slices.Contains(l.Extensions, path.Ext(rel)) }

// isManifest also takes the files that a manifest of TypeScript can extend.
func (l *Language) isManifest(rel string) bool {
	name := path.Base(rel)
	extended := l.Name == "typescript" && strings.HasPrefix(name, "tsconfig") && path.Ext(name) == ".json"
	return extended || slices.Contains(l.Manifests, name)
}

func (l *Language) isLock(rel string) bool { return slices.Contains(l.locks, path.Base(rel)) }

func (l *Language) isLibrary(rel string) bool {
	return slices.ContainsFunc(l.libraries, func(dir string) bool { return strings.Contains("/"+rel, "/"+dir+"/") })
}

// isData reports whether a file is of a kind that source files can import, though it is none itself.
func (l *Language) isData(rel string) bool {
	return l.Name == "typescript" && path.Ext(rel) == ".json" && !l.isManifest(rel)
}

// concerns reports whether a server must hear of a change to a file.
func (l *Language) concerns(rel string) bool {
	return l.isSource(rel) || l.isManifest(rel) || l.isLock(rel) || l.isData(rel)
}

// idOf returns the protocol's name for the language of a file.
func (l *Language) idOf(rel string) string {
	switch path.Ext(rel) {
	case ".json":
		return "json"
	case ".tsx":
		return "typescriptreact"
	case ".jsx":
		return "javascriptreact"
	case ".js", ".mjs", ".cjs":
		return "javascript"
	case ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx":
		return "cpp"
	}
	return l.Name
}

// findProgram returns the path of an executable in one of dirs, or "".
func findProgram(name string, dirs []string) string {
	if strings.Contains(name, "/") {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		file := filepath.Join(dir, name)
		if info, err := os.Stat(file); err == nil && filepath.IsAbs(dir) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return ""
}

// Check says what is wrong with a language that a user has configured.
func (l Language) Check() error {
	isPlainName := func(name string) bool { return name != "" && name != "." && !strings.ContainsAny(name, `/\*?[]{},`) }
	hasName := func(other Language) bool { return other.Name == l.Name }
	isComplete := len(l.Commands) > 0 && len(l.Extensions) > 0
	switch {
	case l.Name == "":
		return errors.New("it needs a name")
	case !isComplete && !slices.ContainsFunc(builtInLanguages(), hasName):
		return errors.New("it needs extensions and a command")
	case len(l.Commands) > 0 && (l.Commands[0][0] == "" || strings.Contains(l.Commands[0][0], "/") && !path.IsAbs(l.Commands[0][0])):
		return errors.New("its program must be a name in PATH, or an absolute path")
	}
	for _, name := range slices.Concat(l.Extensions, l.Manifests) {
		if !isPlainName(name) {
			return fmt.Errorf("%q is neither an extension nor a file's name", name)
		}
	}
	return nil
}
