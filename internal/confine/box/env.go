package box

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/gitdir"
)

// commandEnv returns what commands get. notOverlaid lists the caches whose
// overlay could not be mounted.
func (b *Box) commandEnv(p *plan.Plan, notOverlaid []string) hostpath.Env {
	withheld := func(pair string) bool { return b.policy.Withholds(pair, p.Mode) }
	env := slices.DeleteFunc(slices.Clone(b.policy.Env), withheld)
	if p.Mode == policy.Off {
		return env
	}
	env = env.With("TMPDIR=" + b.shortTemp(p))
	if path := env.Get("PATH"); path != "" {
		env = env.With("PATH=" + b.reachablePath(path))
	}
	if p.Temp != hostpath.Real("/tmp") { // Java pays no heed to TMPDIR
		env = env.With(env.Extended("JAVA_TOOL_OPTIONS", `"-Djava.io.tmpdir=`+p.Temp+`"`))
	}
	// Only this version warns that it uses a proxy, and older ones refuse the option.
	if b.policy.Toolchains.NodeMajor() == "22" {
		env = env.With(env.Extended("NODE_OPTIONS", "--disable-warning=UNDICI-EHPA"))
	}
	env = env.With(b.lfsStorage(env, p)...)
	return b.caches.Adapt(env, b.policy, p, notOverlaid, b.premises.files)
}

// shortTemp returns a name for the private temporary directory that leaves room for
// a Unix socket below it. Such a path has at most 107 bytes, of which Chromium needs 47.
func (b *Box) shortTemp(p *plan.Plan) string {
	const longest = 60
	if p.Mode != policy.Landlock || len(p.Temp) <= longest {
		return p.Temp
	}
	link, err := b.scratch.Shortcut(p.Temp)
	if err != nil { // /tmp is read-only, and most programs do without
		return p.Temp
	}
	return link
}

// reachablePath resolves the entries of PATH that lead through a directory which
// commands cannot see. The rest of a toolchain then lies beside its programs.
func (b *Box) reachablePath(path string) string {
	runtime := plan.RuntimeDirs(b.policy.Env)
	entries := filepath.SplitList(path)
	for i, entry := range entries {
		if hostpath.WithinAny(entry, runtime) {
			entries[i] = hostpath.Real(entry)
		}
	}
	return strings.Join(entries, ":")
}

// lfsStorage moves the storage of Git LFS out of a repository that is read-only,
// since even git status has it write there.
func (b *Box) lfsStorage(env hostpath.Env, p *plan.Plan) []string {
	if !b.policy.ReadOnly && hostpath.Exists(filepath.Join(b.root, ".git")) {
		return nil
	}
	repo := gitdir.Find(b.root)
	if repo == nil {
		return nil
	}
	storage := filepath.Join(repo.DotGit, "lfs")
	if repo.Common != "" {
		storage = filepath.Join(repo.Common, "lfs")
	}
	if !b.premises.files.Existence(storage) || hostpath.WithinAny(storage, p.Write) && !b.policy.ReadOnly {
		return nil
	}
	n, _ := strconv.Atoi(env.Get("GIT_CONFIG_COUNT"))
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=lfs.storage", n),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s/git-lfs", n, p.Temp),
	}
}
