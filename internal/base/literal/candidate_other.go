//go:build !amd64

package literal

func candidate(p *probes, text []byte, starts int) int { return portableCandidate(p, text, starts) }
