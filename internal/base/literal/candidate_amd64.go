package literal

import "golang.org/x/sys/cpu"

const vectorStep = 64

func candidate(p *probes, text []byte, starts int) int {
	if starts < vectorStep || !cpu.X86.HasAVX2 {
		return portableCandidate(p, text, starts)
	}
	return vectorCandidate(p, &text[0], starts)
}

// vectorCandidate is portableCandidate for at least vectorStep starts.
//
//go:noescape
func vectorCandidate(p *probes, text *byte, starts int) int
