package box

import (
	"os"
	"slices"
	"sync"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
)

// freshness keeps an init's overlays showing what the user has downloaded. An overlay
// remembers what it has looked up, even that a file was missing, until it is
// refreshed. Only commands look things up, so the time to refresh is when the last
// has ended, and the next then has nothing to wait for. The box's lock guards it.
type freshness struct {
	handles []*os.File // nil until the second command
	// refreshOnce returns when the refresh that follows the last command is over.
	// It is nil while commands run.
	refreshOnce func()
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
	if f.refreshOnce == nil {
		f.refresh()
	}
	f.finishRefresh()
}

const newLayersNote = "The sandbox was set up anew, to use a cache that the user has made. " +
	"/dev/shm is empty now, and packages that commands had downloaded may have to be downloaded again."

// needsNewLayers reports whether the user has made a cache that only a new init can
// overlay, and whether no command would be lost with the old one. The box is locked.
func (b *Box) needsNewLayers() bool {
	live := b.session
	if b.stale && slices.ContainsFunc(live.absentCaches, hostpath.Exists) { // a new cache makes the plan stale
		live.lacksLayer = true
	}
	return live.lacksLayer && b.running == 0
}

func (f *freshness) finishRefresh() {
	if f.refreshOnce != nil {
		f.refreshOnce()
		f.refreshOnce = nil
	}
}

func (f *freshness) refresh() {
	for _, handle := range f.handles {
		kernel.RefreshOverlay(handle)
	}
}

// refreshLater is called when no command runs any more.
func (f *freshness) refreshLater() {
	const replied = time.Millisecond // a refresh interrupts every processor, so the reply goes first
	if len(f.handles) > 0 && f.refreshOnce == nil {
		f.refreshOnce = sync.OnceFunc(f.refresh)
		time.AfterFunc(replied, f.refreshOnce)
	}
}

func (f *freshness) close() {
	f.finishRefresh()
	for _, handle := range f.handles {
		handle.Close()
	}
	f.handles = nil
}
