package toolchain

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
)

// systemHeaders are where C's headers lie on Linux and macOS.
var systemHeaders = []string{
	"/usr/include", "/usr/local/include", "/usr/lib/gcc", "/usr/lib/clang",
	"/opt/homebrew/include", "/Library/Developer/CommandLineTools/SDKs",
}

// Sources lists the resolved directories, present or not, that hold the sources of
// Go, Python, Rust and Node, the packages that they have downloaded, and C's headers.
func (a *Asker) Sources() []string {
	a.findSources.Do(func() {
		finders := []func() []string{a.goSources, a.pythonSources, a.rustSources, a.nodeSources}
		found := make([][]string, len(finders))
		var all sync.WaitGroup
		for i, find := range finders {
			all.Go(func() { found[i] = find() })
		}
		all.Wait()
		for _, dir := range append(slices.Concat(found...), systemHeaders...) {
			// A toolchain that is set up oddly must not open the home directory.
			if a.Trusts(dir) && !hostpath.Within(hostpath.Real(a.env().Home()), hostpath.Real(dir)) {
				a.sources = append(a.sources, hostpath.Real(dir))
			}
		}
	})
	return slices.Clone(a.sources)
}

func (a *Asker) goSources() []string {
	return strings.Split(a.Output("go", "env", "GOROOT", "GOMODCACHE"), "\n")
}

func (a *Asker) pythonSources() []string {
	const script = `import site, sysconfig
own = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "include")]
print(*own, *site.getsitepackages(), site.getusersitepackages(), sep="\n")`
	return strings.Split(a.Output("python3", "-I", "-c", script), "\n")
}

func (a *Asker) rustSources() []string {
	home := a.env().Dir("CARGO_HOME", ".cargo")
	dirs := []string{filepath.Join(home, "registry", "src"), filepath.Join(home, "git", "checkouts")}
	// rustup's rustc could start a download, so its toolchains are not asked.
	rustup, _ := filepath.Glob(filepath.Join(a.env().Dir("RUSTUP_HOME", ".rustup"), "toolchains/*/lib/rustlib/src"))
	dirs = append(dirs, rustup...)
	if rustc := a.Find("rustc"); rustc != "" {
		dirs = append(dirs, filepath.Join(prefixOf(rustc), "lib", "rustlib", "src"))
	}
	return dirs
}

func (a *Asker) nodeSources() []string {
	node := a.Output("node", "-p", "process.execPath") // the one on PATH may be a version manager's script
	if node == "" {
		return nil
	}
	prefix := prefixOf(node)
	return []string{
		a.Output("npm", "root", "--global"),
		filepath.Join(prefix, "lib", "node_modules"),
		filepath.Join(prefix, "share", "nodejs"),
		filepath.Join(prefix, "include", "node"),
	}
}

// prefixOf returns the directory above the bin that holds a program.
func prefixOf(program string) string { return filepath.Dir(filepath.Dir(hostpath.Real(program))) }
