package policy

import (
	"slices"
	"strings"

	"example.com/loomtools/internal/base/secret"
)

// hostServices are the variables that point at a service of the host.
var hostServices = []string{
	"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
}

// Withholds reports whether a NAME=value pair is kept from commands in a mode.
func (p *Policy) Withholds(pair string, mode Mode) bool {
	name, value, _ := strings.Cut(pair, "=")
	switch {
	case slices.Contains(p.PassEnv, name):
		return false
	case secret.IsSetting(name):
		return true
	case mode == Off:
		return false
	}
	return secret.IsName(name) || secret.InURL(value) != "" || slices.Contains(hostServices, strings.ToUpper(name))
}
