package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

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

// credentialVariables name files that hold credentials.
var credentialVariables = []string{
	"KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "GNUPGHOME", "NETRC",
}

// Credentials lists the paths, present or not, that commands may not read.
func (p *Policy) Credentials() []string {
	p.credentialsOnce.Do(func() {
		paths := p.knownCredentials()
		slices.Sort(paths)
		named := slices.Concat(p.AllowRead, p.AllowWrite, []string{p.Root})
		for _, path := range slices.Compact(paths) {
			p.credentials = append(p.credentials, except(path, named)...)
		}
	})
	return p.credentials
}

// IsCredential reports whether a path without links lies in a hidden credential.
func (p *Policy) IsCredential(path string) bool {
	return slices.ContainsFunc(p.Credentials(), func(credential string) bool {
		return hostpath.Exists(credential) && hostpath.Within(path, hostpath.Real(credential))
	})
}

func (p *Policy) knownCredentials() []string {
	paths := []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"}
	keys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key")
	paths = append(paths, keys...)
	add := func(dir string, names ...string) {
		if dir == "" {
			return
		}
		dir = hostpath.Real(dir)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	// HOME may be unset or moved, and the account's own keys are still there.
	for _, home := range []string{p.Env.Home(), accountHome(gitdir.ReadSmall("/etc/passwd"), os.Geteuid())} {
		if home == "" {
			continue
		}
		add(home, credentialPaths...)
		add(filepath.Join(home, ".config"), configCredentialPaths...)
		for _, name := range settingsPaths {
			if holdsSecret(filepath.Join(home, name)) {
				add(home, name)
			}
		}
	}
	add(p.Env.Dir("XDG_CONFIG_HOME", ".config"), configCredentialPaths...)
	for _, name := range credentialVariables {
		for _, path := range filepath.SplitList(p.Env.Get(name)) {
			if filepath.IsAbs(path) && !slices.Contains(p.PassEnv, name) {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}

func holdsSecret(settings string) bool {
	text := strings.ToLower(gitdir.ReadSmall(settings))
	return strings.Contains(text, "_auth") || strings.Contains(text, "token") || strings.Contains(text, "password")
}

// accountHome returns a user's home directory, or "". os/user would link C.
func accountHome(passwd string, uid int) string {
	for line := range strings.Lines(passwd) {
		fields := strings.Split(line, ":")
		if len(fields) == 7 && fields[2] == strconv.Itoa(uid) && filepath.IsAbs(fields[5]) {
			return fields[5]
		}
	}
	return ""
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
