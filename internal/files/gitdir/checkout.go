package gitdir

import (
	"cmp"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/ignore"
)

// Files is how a Checkout is read, so that the caller can note what it depends on.
type Files interface {
	// Read returns a file's text, or "" if it has none.
	Read(path string) string
	Exists(path string) bool
}

// Checkout is what git would ignore by in a work tree. Unlike Repo, it believes
// whatever the files say: nothing is allowed or refused on its word.
type Checkout struct {
	// Top is the top of the work tree.
	Top string
	// IsRepository is false if git would find none there. The user's own settings
	// still apply.
	IsRepository bool
	// ExcludeFiles are the ignore files outside the work tree, the weaker first.
	ExcludeFiles []string
	IgnoreCase   bool

	dir string // holds HEAD and the index
}

// HasRepository reports whether top is the top of a work tree.
func HasRepository(top string, files Files) bool {
	return files.Exists(filepath.Join(top, ".git")) && files.Exists(filepath.Join(dirOf(top, files), "HEAD"))
}

// dirOf follows a .git file.
func dirOf(top string, files Files) string {
	dotGit := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(files.Read(dotGit), "gitdir:"); ok {
		return resolve(top, target)
	}
	return dotGit
}

// ReadCheckout reads the settings of the work tree at top.
func ReadCheckout(top string, env hostpath.Env, files Files) *Checkout {
	c := &Checkout{Top: top, IsRepository: HasRepository(top, files), dir: dirOf(top, files)}
	common := c.dir
	if pointer := files.Read(filepath.Join(c.dir, "commondir")); pointer != "" {
		common = resolve(c.dir, pointer)
	}
	r := configReader{Checkout: c, env: env, files: files}
	if !(setting{value: env.Get("GIT_CONFIG_NOSYSTEM")}).isTrue() {
		r.read(cmp.Or(env.Get("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), 0)
	}
	userDir := env.Dir("XDG_CONFIG_HOME", ".config")
	if own := env.Get("GIT_CONFIG_GLOBAL"); own != "" {
		r.read(own, 0)
	} else if userDir != "" {
		r.read(filepath.Join(userDir, "git", "config"), 0)
		r.read(env.Expand("~/.gitconfig"), 0)
	}
	r.read(filepath.Join(common, "config"), 0)
	if r.worktreeConfig {
		r.read(filepath.Join(c.dir, "config.worktree"), 0)
	}
	switch {
	case r.excludesFile != "":
		c.ExcludeFiles = append(c.ExcludeFiles, r.path(r.excludesFile, top))
	case !r.excludesFileSet && userDir != "":
		c.ExcludeFiles = append(c.ExcludeFiles, filepath.Join(userDir, "git", "ignore"))
	}
	c.ExcludeFiles = append(c.ExcludeFiles, filepath.Join(common, "info", "exclude"))
	return c
}

type configReader struct {
	*Checkout
	env   hostpath.Env
	files Files

	filesRead       int
	excludesFile    string
	excludesFileSet bool // to "", it turns the default off
	worktreeConfig  bool
}

func (r *configReader) read(file string, depth int) {
	const deepest, mostFiles = 10, 100 // files may include each other
	r.filesRead++
	if depth > deepest || r.filesRead > mostFiles || !filepath.IsAbs(file) {
		return
	}
	for s := range settings(r.files.Read(file)) {
		name := s.section + "." + s.key
		if s.subsection != "" && s.section != "includeif" {
			continue
		}
		switch name {
		case "core.excludesfile":
			r.excludesFile = s.value
			r.excludesFileSet = true
		case "core.ignorecase":
			r.IgnoreCase = s.isTrue()
		case "extensions.worktreeconfig":
			r.worktreeConfig = s.isTrue()
		case "include.path", "includeif.path":
			if s.section == "include" || r.holds(s.subsection, file) {
				r.read(r.path(s.value, filepath.Dir(file)), depth+1)
			}
		}
	}
}

func (r *configReader) path(value, base string) string {
	value = r.env.Expand(value)
	if filepath.IsAbs(value) {
		return value
	}
	return filepath.Join(base, value)
}

// holds evaluates the condition of an includeIf. One on a remote's URL never holds.
func (r *configReader) holds(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch {
	case !r.IsRepository:
		return false
	case kind == "onbranch":
		head := strings.TrimSpace(r.files.Read(filepath.Join(r.dir, "HEAD")))
		branch, onOne := strings.CutPrefix(head, "ref: refs/heads/")
		return onOne && ignore.Wildmatch(pattern, branch)
	case kind != "gitdir" && kind != "gitdir/i":
		return false
	case strings.HasPrefix(pattern, "~/"):
		pattern = hostpath.Real(r.env.Expand("~")) + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = filepath.Dir(hostpath.Real(file)) + pattern[1:]
	case !filepath.IsAbs(pattern):
		pattern = "**/" + pattern
	}
	if kind == "gitdir/i" {
		return ignore.Wildmatch(strings.ToLower(pattern), strings.ToLower(r.dir))
	}
	return ignore.Wildmatch(pattern, r.dir)
}
