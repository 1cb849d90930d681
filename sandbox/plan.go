package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/gitdir"
	"example.com/loomtools/internal/hostpath"
)

// ownDir holds the sandbox's own files, inside its private /dev.
const ownDir = "/dev/.loomtools"

// setup tells an init how to confine itself.
type setup struct {
	Mode Mode
	// Mounts are laid over a read-only view of the machine, in Namespaces.
	Mounts []mount
	// Write lists what may be changed.
	Write []string
	// Where there are no mounts, Deny lists what may not be read, and Read the
	// exceptions below it. Protect is for Seatbelt.
	Deny, Read, Protect []string
	// Temp and Cache are the private directories, as commands see them.
	Temp, Cache string
}

type mountKind int

const (
	bindReadOnly mountKind = iota
	bindWritable
	emptyDir
	overlay // Source holds the upper and work directories
)

type mount struct {
	Kind           mountKind
	Target, Source string
}

// guard is a mount over one path, which is checked before each command since it
// goes silently when the host replaces the file.
type guard struct {
	Kind guardKind
	Path []byte
	// The file's identity on the host, to tell when it has been replaced.
	inode   uint64
	changed int64
}

type guardKind int

const (
	pinned   guardKind = iota // cannot be renamed or removed
	readOnly                  // nor changed
	blank                     // looks empty
	refused                   // cannot be opened
)

func (s *Sandbox) plan(mode Mode) *setup {
	c := &s.config
	p := &setup{Mode: mode, Temp: s.privateTemp(), Cache: s.caches.private()}
	work := []string{c.Root}
	repo := gitdir.Find(c.Root)
	if repo != nil && repo.Common != "" && !hostpath.Within(repo.Common, c.Root) {
		work = append(work, repo.Common)
	}
	if p.Read = slices.Concat(c.AllowRead, work); !c.ReadOnly {
		p.Write = work
	}
	for _, path := range c.AllowWrite {
		if !hostpath.WithinAny(path, p.Write) && hostpath.Exists(path) {
			p.Write = append(p.Write, path)
		}
	}
	state := []string{c.StateDir, hostpath.Real(hostpath.Spare())}
	if mode != Namespaces {
		for _, path := range s.credentials() {
			p.Deny = append(p.Deny, hostpath.Real(path))
		}
		p.Deny, p.Protect = append(p.Deny, state...), slices.Concat(repo.Guarded(c.AllowWrite), c.Protect)
		p.Write = append(p.Write, p.Temp, p.Cache)
		return p
	}

	// Sockets of the host's services live in these.
	masked := []string{hostpath.Real("/tmp"), "/dev"}
	for _, dir := range append([]string{"/run", "/var/run", s.env.Get("XDG_RUNTIME_DIR")}, state...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if dir = hostpath.Real(dir); hostpath.Exists(dir) && !slices.Contains(masked, dir) && dir != "/" && dir != c.Root {
			masked = append(masked, dir)
			p.Mounts = append(p.Mounts, mount{Kind: emptyDir, Target: dir})
		}
	}
	p.Mounts = append(p.Mounts, mount{bindWritable, masked[0], p.Temp}, mount{bindWritable, ownDir + "/cache", p.Cache})
	p.Temp, p.Cache = "/tmp", ownDir+"/cache"
	shown := []string{"/run/current-system", "/run/booted-system", "/run/opengl-driver"} // NixOS keeps its programs there
	if home := hostpath.Real(s.env.Expand("~")); s.env.Home() != "" && !slices.Contains(masked, home) {
		shown = append(shown, home)
	}
	for _, path := range append(shown, p.Read...) {
		if hostpath.WithinAny(path, masked) && !hostpath.WithinAny(path, p.Write) && hostpath.Exists(path) {
			p.Mounts = append(p.Mounts, mount{bindReadOnly, path, path})
		}
	}
	for _, path := range p.Write {
		p.Mounts = append(p.Mounts, mount{bindWritable, path, path})
	}
	p.Mounts = append(p.Mounts, s.overlays(slices.Concat(p.Write, work))...)
	p.Write = append(p.Write, p.Temp, p.Cache)
	slices.SortStableFunc(p.Mounts, func(a, b mount) int { return len(a.Target) - len(b.Target) })
	return p
}

// credentialPaths are below the home directory.
var credentialPaths = []string{
	".ssh", ".aws", ".azure", ".gnupg", ".kube", ".netrc", ".git-credentials", ".git-credential-cache", ".docker",
	".pypirc", ".pgpass", ".my.cnf", ".s3cfg", ".boto", ".vault-token", ".password-store", ".oci", ".pki",
	".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
	".m2/settings-security.xml", ".cache/huggingface/token", ".huggingface", ".local/share/keyrings",
	".claude", ".claude.json", ".codex", ".gemini", ".mozilla", ".bash_history", ".zsh_history", ".Xauthority",
	"Library/Keychains",
}

// configCredentialPaths are below the configuration directory.
var configCredentialPaths = []string{
	"gh", "glab-cli", "hub", "gcloud", "op", "rclone", "doctl", "github-copilot", "sops", "git/credentials",
	"containers/auth.json", "google-chrome", "chromium", "loomtools",
}

// settingsPaths are needed for builds, and masked only if they hold a secret.
var settingsPaths = []string{".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties"}

// credentials lists the paths, present or not, that commands may not read.
func (s *Sandbox) credentials() []string {
	s.credentialsOnce.Do(func() {
		paths := []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"}
		keys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key")
		paths = append(paths, keys...)
		add := func(dir string, names []string) {
			if dir == "" {
				return
			}
			dir = hostpath.Real(dir)
			for _, name := range names {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
		add(s.env.Home(), credentialPaths)
		add(s.env.Home(), slices.DeleteFunc(slices.Clone(settingsPaths), func(name string) bool {
			text := strings.ToLower(gitdir.ReadSmall(filepath.Join(s.env.Home(), name)))
			return !strings.Contains(text, "_auth") && !strings.Contains(text, "token") && !strings.Contains(text, "password")
		}))
		add(s.env.Dir("XDG_CONFIG_HOME", ".config"), configCredentialPaths)
		add(s.env.Dir("", ".config"), configCredentialPaths)
		for _, name := range []string{"KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "GNUPGHOME", "NETRC"} {
			if path := s.env.Get(name); filepath.IsAbs(path) && !slices.Contains(s.config.PassEnv, name) {
				paths = append(paths, filepath.Clean(path))
			}
		}
		slices.Sort(paths)
		named := slices.Concat(s.config.AllowRead, s.config.AllowWrite, []string{s.config.Root})
		for _, path := range slices.Compact(paths) {
			s.credentialList = append(s.credentialList, except(path, named)...)
		}
	})
	return s.credentialList
}

// except returns paths that cover dir, all but the named ones inside it. Naming
// a directory above it, such as the home directory, uncovers nothing.
func except(dir string, named []string) (paths []string) {
	target := hostpath.Real(dir)
	if slices.Contains(named, target) {
		return nil
	}
	if !slices.ContainsFunc(named, func(path string) bool { return hostpath.Within(path, target) }) {
		return []string{dir}
	}
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		paths = append(paths, except(filepath.Join(target, entry.Name()), named)...)
	}
	return paths
}

// guardList collects guards for the paths that exist.
type guardList []guard

// add guards a path. A symlink is pinned, and its target is guarded.
func (l *guardList) add(kind guardKind, path string) (exists bool) {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return false
	}
	g := guard{kind, []byte(path), st.Ino, st.Ctim.Nano()}
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		g.Kind = pinned
		if target, err := filepath.EvalSymlinks(path); err == nil && target != os.DevNull {
			defer l.add(kind, target)
		}
	}
	*l = append(*l, g)
	return true
}

// refreshGuards has the init mend its guards if any guarded file has changed.
func (s *Sandbox) refreshGuards(ctx context.Context, live *session) error {
	if live.mode == Off {
		return nil
	}
	s.removeAddedGitFiles()
	var guards guardList
	if repo := gitdir.Find(s.config.Root); repo != nil && !s.config.ReadOnly {
		guarded := repo.Guarded(s.config.AllowWrite)
		if len(guarded) > 0 {
			guards.add(pinned, repo.DotGit)
		}
		if repo.Dir != repo.DotGit && repo.Dir != "" {
			guards.add(pinned, repo.Dir)
		}
		for _, path := range guarded {
			if !guards.add(readOnly, path) && !slices.Contains(s.absent, path) {
				s.absent = append(s.absent, path)
			}
		}
	}
	if live.mode != Namespaces {
		return nil
	}
	for _, path := range s.config.Protect {
		guards.add(readOnly, path)
	}
	for _, path := range s.credentials() {
		guards.add(blank, path)
	}
	if err := s.addHidden(ctx, &guards); err != nil {
		return err
	}
	if slices.EqualFunc(guards, live.guarded, func(a, b guard) bool {
		return a.Kind == b.Kind && a.inode == b.inode && a.changed == b.changed && string(a.Path) == string(b.Path)
	}) {
		return nil
	}
	live.guarded = nil
	if _, _, err := live.call(&message{Op: opGuard, Guards: guards}); err != nil {
		return err
	}
	live.guarded = guards
	return nil
}

// addHidden walks the whole workspace, since a match may be anywhere.
func (s *Sandbox) addHidden(ctx context.Context, guards *guardList) error {
	const most = 10_000
	if len(s.hidden) == 0 {
		return nil
	}
	root, pins := s.config.Root, make(map[string]bool)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		rel := strings.TrimPrefix(path[len(root):], "/")
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case len(*guards) > most:
			return errors.New("--hide matches too many paths; name their directory instead")
		case err != nil && path != root: // a command could make it readable, and look inside
			guards.add(refused, path)
		case rel == "" || !s.hidden.Match(rel):
			return nil
		}
		// Renaming a directory above it would take a file out of the pattern's reach.
		for _, pattern := range s.hidden {
			for i := range rel {
				if dir := rel[:i]; rel[i] == '/' && !pins[dir] && pattern.Anchored() && pattern.Match(rel) {
					pins[dir] = guards.add(pinned, filepath.Join(root, dir))
				}
			}
		}
		if guards.add(refused, path); entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

// removeAddedGitFiles undoes what no mount can prevent: the creation of a file.
func (s *Sandbox) removeAddedGitFiles() {
	for _, path := range s.absent {
		name := filepath.Base(path)
		if !hostpath.Exists(path) || name == "config.worktree" && !usesWorktreeConfig(s.config.Root) {
			continue
		}
		var err error
		outcome := "removed"
		if name == "commondir" {
			err = os.RemoveAll(path)
		} else { // the user may have made it meanwhile, so nothing is lost
			outcome, err = "renamed to "+name+".disabled", os.Rename(path, path+".disabled")
		}
		if err != nil && os.RemoveAll(path) != nil {
			outcome = "left, since it cannot be removed (" + err.Error() + "); the user must remove it before running git"
		}
		s.notes.add(path + " can make git run code outside the sandbox, so it was " + outcome + ".")
	}
}

func usesWorktreeConfig(root string) bool {
	repo := gitdir.Find(root)
	return repo != nil && strings.Contains(strings.ToLower(gitdir.ReadSmall(filepath.Join(repo.Common, "config"))), "worktreeconfig")
}
