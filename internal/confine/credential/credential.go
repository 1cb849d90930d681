// Package credential knows which of the machine's files hold the user's keys and
// logins. Neither commands nor the file tools may read those.
package credential

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/internal/confine/toolchain"
	"example.com/loomtools/internal/files/gitdir"
)

// Set is a user's credentials, as they are now. It is safe for concurrent use.
type Set struct {
	env            hostpath.Env
	named, passEnv []string

	mu      sync.Mutex
	paths   []string
	sources *hostpath.Witness
}

// New returns the credentials of an environment, less the real paths that the user
// has named and the files of the variables that are passed on. Naming a directory
// above a credential, such as the home directory, uncovers nothing.
func New(env hostpath.Env, named, passEnv []string) *Set {
	return &Set{env: env, named: named, passEnv: passEnv}
}

// Paths lists the credentials, present or not. A path may be a link, and then what
// it leads to is listed too. The caller must not change the list.
func (s *Set) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sources == nil || s.sources.Changed() {
		search := &search{Set: s, seen: new(hostpath.Witness)}
		s.paths = search.run()
		s.sources = search.seen
	}
	return s.paths
}

// Covers reports whether a path without links is a credential, or lies in one.
func (s *Set) Covers(path string) bool { return hostpath.WithinAny(path, s.Paths()) }

// search is one look at the machine.
type search struct {
	*Set
	seen  *hostpath.Witness
	homes []string
	found []string
}

func (s *search) run() (paths []string) {
	hostKeys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key")
	s.found = slices.Concat(systemPaths, hostKeys)
	// HOME may be unset or moved, and the account's own keys are still there.
	s.homes = realDirs(s.env.Home(), hostpath.AccountHome())
	configs := []string{s.env.Dir("XDG_CONFIG_HOME", ".config")}
	for _, home := range s.homes {
		configs = append(configs, filepath.Join(home, ".config"))
		each(home, homePaths, s.add)
		each(home, keyDirs, s.addKeyDir)
		each(home, homeSettings, s.addSettings)
		s.addIdentityFiles(home)
		if runtime.GOOS == "darwin" {
			each(home, macPaths, s.add)
		}
	}
	for _, config := range realDirs(configs...) {
		each(config, configPaths, s.add)
		each(config, configKeyDirs, s.addKeyDir)
		each(config, configSettings, s.addSettings)
	}
	each("", toolchain.SettingsFiles(s.env), s.addSettings)
	for _, name := range variables {
		if !slices.Contains(s.passEnv, name) {
			each("", filepath.SplitList(s.env.Get(name)), s.add)
		}
	}
	slices.Sort(s.found)
	for _, path := range slices.Compact(s.found) {
		paths = append(paths, s.exceptNamed(path)...)
	}
	return paths
}

func each(dir string, names []string, do func(path string)) {
	for _, name := range names {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) {
			do(path)
		}
	}
}

func realDirs(dirs ...string) (resolved []string) {
	for _, dir := range dirs {
		if dir != "" && !slices.Contains(resolved, hostpath.Real(dir)) {
			resolved = append(resolved, hostpath.Real(dir))
		}
	}
	return resolved
}

func (s *search) add(path string) {
	s.found = append(s.found, path)
	if s.seen.Existence(path) {
		s.found = append(s.found, hostpath.Real(path))
	}
}

func (s *search) addSettings(path string) {
	if s.seen.Contents(path) && holdsSecret(gitdir.ReadSmall(path)) {
		s.add(path)
	}
}

func holdsSecret(settings string) bool {
	lower := strings.ToLower(settings)
	has := func(word string) bool { return strings.Contains(lower, word) }
	return slices.ContainsFunc([]string{"_auth", "token", "password", "passphrase", "secret", "authident"}, has) ||
		secret.InURL(settings) != ""
}

// addKeyDir adds a directory, and the keys elsewhere that its links lead to.
func (s *search) addKeyDir(dir string) {
	const levels = 2
	s.add(dir)
	if !s.isNamed(dir) { // naming it is meant to show the keys
		s.addLinked(dir, levels)
	}
}

func (s *search) isNamed(path string) bool {
	return hostpath.Exists(path) && slices.Contains(s.named, hostpath.Real(path))
}

func (s *search) addLinked(dir string, levels int) {
	if levels == 0 || !s.seen.Contents(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case isPublic(path):
		case entry.IsDir():
			s.addLinked(path, levels-1)
		case entry.Type() == os.ModeSymlink:
			s.addTarget(path)
		}
	}
}

// isPublic reports whether an entry of a key directory is known to hold no key.
// People keep such files in a repository of dotfiles, and work on them there.
func isPublic(path string) bool {
	name := filepath.Base(path)
	switch filepath.Base(filepath.Dir(path)) {
	case ".ssh":
		return strings.HasSuffix(name, ".pub") || strings.HasPrefix(name, "known_hosts") ||
			slices.Contains([]string{"config", "config.d", "conf.d", "authorized_keys", "allowed_signers", "rc"}, name)
	case ".gnupg":
		return strings.HasSuffix(name, ".conf")
	case "gh":
		return name == "config.yml"
	}
	return slices.Contains([]string{"bin", "cli-plugins", "cliextensions", "virtenv", "cache", "logs"}, name)
}

// addTarget adds what a path leads to, unless that cannot be meant for a key.
func (s *search) addTarget(path string) {
	if !s.seen.Existence(path) {
		return
	}
	target := hostpath.Real(path)
	info, err := os.Stat(target)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return
	}
	holdsHome := slices.ContainsFunc(s.homes, func(home string) bool { return hostpath.Within(home, target) })
	isSystem := hostpath.WithinAny(target, []string{"/usr", "/nix/store"}) || target == hostpath.Real("/tmp")
	if !holdsHome && !isSystem {
		s.found = append(s.found, target)
	}
}

// addIdentityFiles adds the keys that ssh's settings name outside ~/.ssh.
func (s *search) addIdentityFiles(home string) {
	config := filepath.Join(home, ".ssh/config")
	if !s.seen.Contents(config) || s.isNamed(filepath.Dir(config)) {
		return
	}
	for _, value := range toolchain.SSHValues(gitdir.ReadSmall(config), "IdentityFile") {
		path := hostpath.Env{"HOME=" + home}.Expand(strings.Replace(value, "%d/", "~/", 1))
		if !strings.HasSuffix(path, ".pub") {
			s.addTarget(path)
		}
	}
}

// exceptNamed returns paths that cover dir, all but the named ones inside it.
func (s *search) exceptNamed(dir string) (paths []string) {
	target := dir
	if hostpath.Exists(dir) {
		target = hostpath.Real(dir)
	}
	if slices.Contains(s.named, target) {
		return nil
	}
	if !slices.ContainsFunc(s.named, func(path string) bool { return hostpath.Within(path, target) }) {
		return []string{dir}
	}
	s.seen.Contents(target)
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		paths = append(paths, s.exceptNamed(filepath.Join(target, entry.Name()))...)
	}
	return paths
}
