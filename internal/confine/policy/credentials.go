package policy

import (
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/credential"
)

func (p *Policy) newCredentials() *credential.Set {
	return credential.New(p.Env, slices.Concat(p.AllowRead, p.AllowWrite, p.Dirs, []string{p.Root}), p.PassEnv)
}

// Credentials lists the paths, present or not, that commands may not read now.
func (p *Policy) Credentials() []string { return p.credentials.Paths() }

// IsCredential reports whether a path without links lies in a hidden credential.
func (p *Policy) IsCredential(path string) bool {
	return slices.ContainsFunc(p.Credentials(), func(credential string) bool {
		return hostpath.Within(path, credential) && hostpath.Exists(credential)
	})
}
