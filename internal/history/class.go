package history

import (
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/gitloss"
)

// class says what a path is to git and to its owner. Stored history depends on the values.
type class uint8

const (
	shown   class = iota // git would show it
	ignored              // git ignores it, and it may be anything: a secret, a database
	built                // git ignores it, and a build or an install can make it again
	inGit                // it is a part of a repository
)

// An ignored path is taken for build output only if it has one of these names.
var (
	// Only tools use these directories.
	toolDirs = setOf(`node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .turbo .vite .parcel-cache .angular
		_build .build CMakeFiles .deps .libs autom4te.cache DerivedData Pods .gradle
		__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .venv venv .eggs site-packages
		.ccache .zig-cache zig-out .dart_tool .stack-work dist-newstyle htmlcov .nyc_output`)
	// People use these too. One counts only if what it lies in is not ignored, and
	// never for a file with one of the endings of data.
	outputDirs  = setOf(`build dist out target obj bin coverage .cache`)
	dataEndings = setOf(`.csv .tsv .jsonl .parquet .xlsx .db .sqlite .sqlite3 .sql .dump .bak .ipynb
		.ckpt .pt .pth .safetensors .gguf .onnx .h5 .npy .npz .pkl .env .pem .key`)
	// Within those directories, these are as telling as builtEndings are anywhere.
	outputEndings = setOf(`.js .mjs .cjs .map .css .wasm .jar .war .whl .ninja .cmake .ninja_log .ninja_deps`)
	builtEndings  = setOf(`.o .obj .a .lib .so .dylib .dll .exe .lo .la .d .gch .pch .gcda .gcno .ko .rlib .rmeta
		.class .pyc .pyo .beam .hi .elc .tsbuildinfo .eslintcache .coverage`)
)

func setOf(list string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func isToolDir(base string) bool {
	return toolDirs[base] || strings.HasSuffix(base, ".egg-info") || strings.HasPrefix(base, "cmake-build-")
}

// topDir returns the topmost directory of a path whose name matches, or "".
func topDir(rel string, isDir bool, matches func(base string) bool) string {
	end := 0
	for part := range strings.SplitSeq(rel, "/") {
		end += len(part)
		if matches(part) && (isDir || end < len(rel)) {
			return rel[:end]
		}
		end++
	}
	return ""
}

// builtDir returns the topmost directory of a path that is named like build output, or "".
func builtDir(rel string, isDir bool) string {
	return topDir(rel, isDir, func(base string) bool { return outputDirs[base] || isToolDir(base) })
}

// looksBuilt judges a path that is ignored.
func looksBuilt(rel string, isDir bool, rules *tree.RuleSet) bool {
	ending := path.Ext(rel)
	if topDir(rel, isDir, isToolDir) != "" || !isDir && builtEndings[ending] {
		return true
	}
	isData := !isDir && (dataEndings[ending] || strings.HasPrefix(path.Base(rel), ".env"))
	dir := builtDir(rel, isDir)
	return dir != "" && !isData && !rules.Ignores(path.Dir(dir), true)
}

// surelyBuilt reports whether a file of the class built shows what it is by more than
// its directory being called build, out or the like.
func (c *classifier) surelyBuilt(file name) bool {
	rel := string(file)
	ending := path.Ext(rel)
	if builtEndings[ending] || outputEndings[ending] || topDir(rel, false, isToolDir) != "" {
		return true
	}
	dir := name(builtDir(rel, false))
	c.mu.Lock()
	defer c.mu.Unlock()
	tagged, known := c.tagged[dir]
	if !known {
		// This is how Cargo and others mark a directory whose contents can be made again.
		seen, _ := disk.Path{Workspace: c.ws, Name: dir.Child("CACHEDIR.TAG")}.Look()
		tagged = seen.IsFile()
		c.tagged[dir] = tagged
	}
	return tagged
}

// isProgram recognises what a linker wrote, which often has no telling name.
func isProgram(contents io.Reader) bool {
	var magic [4]byte
	_, _ = io.ReadFull(contents, magic[:]) // a shorter file matches nothing
	return slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(magic[:]))
}

// classifier remembers each ignore file as it first read it. So one that is asked
// about every path before the path changes judges by the rules as they were. It is
// safe for concurrent use.
type classifier struct {
	ws    *workspace.Workspace
	repos []name

	mu     sync.Mutex
	rules  map[string]*tree.RuleSet // by root
	tagged map[name]bool            // see surelyBuilt
}

func (h *History) newClassifier(repos []name) *classifier {
	return &classifier{ws: h.ws, repos: repos, rules: make(map[string]*tree.RuleSet), tagged: make(map[name]bool)}
}

// classifierForWrite returns one that judges by the rules as they are now. It is kept from
// write to write, since reading git's settings takes longer than seeing that they still hold.
func (h *History) classifierForWrite() *classifier {
	if h.writeClasses == nil || h.writeClasses.outdated() {
		h.writeClasses = h.newClassifier(nil)
	}
	for _, rules := range h.writeClasses.rules {
		rules.ForgetIgnoreFiles()
	}
	return h.writeClasses
}

// pin fixes the rules for the entries of a directory. See tree.RuleSet.Pin.
func (c *classifier) pin(dir name, shapesRules bool) {
	root, rel := c.ws.Split(string(dir))
	c.rulesOf(root).Pin(rel, shapesRules)
}

func (c *classifier) rulesOf(root *workspace.Workspace) *tree.RuleSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rules[root.Root()] == nil {
		c.rules[root.Root()] = tree.NewRuleSet(root)
	}
	return c.rules[root.Root()]
}

func (c *classifier) of(path name, isDir bool) class {
	repo, inner, isGit := splitGit(path, c.repos)
	if isGit && slices.Contains(c.repos, repo) {
		path = "."
	}
	root, rel := c.ws.Split(string(path))
	rules := c.rulesOf(root)
	if isGit {
		if gitloss.IsIndex(inner) { // it may be about to change
			rules.LoadTracked()
		}
		return inGit
	}
	switch {
	case rel == "." || !rules.Ignores(rel, isDir):
		return shown
	case looksBuilt(rel, isDir, rules):
		return built
	}
	return ignored
}

// outdated reports whether rules from outside the tree, or the tracked files, have changed.
func (c *classifier) outdated() bool {
	for _, rules := range c.rules {
		if rules.Outdated() {
			return true
		}
	}
	return false
}
