package code

import (
	"context"
	"sync"

	"example.com/loomtools/internal/base/fault"
)

// ServerStatus says whether a language has a server that works.
type ServerStatus struct {
	Language string
	// Program is the server that answered, or "" if none did.
	Program string
	// Problem says why none did, and how to install one.
	Problem string
}

// Probe starts the server of each language in the workspace's root, and stops it again.
func (s *Service) Probe(ctx context.Context) []ServerStatus {
	statuses := make([]ServerStatus, len(s.languages()))
	var probes sync.WaitGroup
	for i, language := range s.languages() {
		statuses[i].Language = language.Name
		if needs := s.NoServers(); needs != "" {
			statuses[i].Problem = "servers need " + needs
			continue
		}
		probes.Go(func() {
			started, err := (&project{service: s, language: language, root: "."}).start(ctx)
			if err != nil {
				statuses[i].Problem = fault.From(err).Message
				return
			}
			statuses[i].Program = started.program
			started.close()
		})
	}
	probes.Wait()
	return statuses
}
