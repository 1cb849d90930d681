package box

import (
	"os"
	"slices"
	"sync"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
)

// freshness keeps an init's overlays showing what the user has downloaded. An overlay
// remembers what it has looked up, even that a file was missing, until it is
// refreshed. Only commands look things up, so the time to refresh is when the last
// has ended, and the next then has nothing to wait for. The box's lock guards it.
type freshness struct {
	handles    []*os.File // nil until the second command
	isFresh    bool
	refreshing sync.WaitGroup
}

// freshenOverlays is called before each command but an init's first. The box is locked.
func (b *Box) freshenOverlays(live *session) {
	f := &live.freshness
	if b.stale || f.handles == nil {
		f.close()
		f.handles = []*os.File{}
		live.overlays = slices.DeleteFunc(live.overlays, func(m plan.Mount) (isGone bool) {
			handle, err := live.init.OpenOverlay(m.Target)
			if err != nil { // the user has removed the cache below it
				b.planIsStale()
				return true
			}
			f.handles = append(f.handles, handle)
			return false
		})
	}
	f.refreshing.Wait()
	if !f.isFresh {
		f.refresh()
	}
	f.isFresh = false
}

func (f *freshness) refresh() {
	for _, handle := range f.handles {
		kernel.RefreshOverlay(handle)
	}
}

// refreshLater is called when no command runs any more.
func (f *freshness) refreshLater() {
	if len(f.handles) > 0 {
		f.isFresh = true
		f.refreshing.Go(f.refresh)
	}
}

func (f *freshness) close() {
	f.refreshing.Wait()
	for _, handle := range f.handles {
		handle.Close()
	}
	f.handles = nil
	f.isFresh = false
}
