package doctor

import (
	"slices"

	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/base/upstream"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/sandbox"
)

// Network is what the user's settings say of the way out. No host is contacted.
type Network struct {
	// Proxies are the user's own.
	Proxies []string `json:"proxies,omitempty"`
	// Registries are what @packages stands for, if it is allowed.
	Registries []string `json:"registries,omitempty"`
}

// DescribeNetwork reads a sandbox's settings, and asks the user's toolchains for theirs.
func DescribeNetwork(s *sandbox.Sandbox) Network {
	pol := (*box.Box)(s).Policy()
	network := Network{Proxies: upstream.New(pol.Env).Proxies()}
	if slices.Contains(pol.AllowNet, netrule.Packages) {
		network.Registries = pol.Toolchains.Registries()
	}
	return network
}
