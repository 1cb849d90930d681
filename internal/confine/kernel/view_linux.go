package kernel

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// HasViews says that one init can confine commands by several plans.
const HasViews = true

// sharedMemory is carried from view to view, as the overlays are.
const sharedMemory = plan.SharedMemory

// thread runs functions on one thread of the system, which ends with it.
type thread chan func()

func newThread() thread {
	t := make(thread)
	go func() {
		runtime.LockOSThread() // for good: what is done to the thread cannot be undone
		for do := range t {
			do()
		}
	}()
	return t
}

// do calls a function on the thread, or on any if t is nil.
func (t thread) do(do func() error) error {
	if t == nil {
		return do()
	}
	result := make(chan error)
	t <- func() { result <- do() }
	return <-result
}

func (t thread) end() {
	if t != nil {
		close(t)
	}
}

// copyMounts returns a mount namespace that stays as the init's is now.
func copyMounts() (namespace int, err error) {
	t := newThread()
	defer t.end()
	err = t.do(func() (err error) {
		namespace, err = unshareMounts()
		return err
	})
	return namespace, err
}

// unshareMounts moves the thread into a copy of its mount namespace, and returns that.
func unshareMounts() (namespace int, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return -1, fmt.Errorf("copying the mounts: %w", err)
	}
	return unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func enterMounts(namespace int) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil { // else it shares its root with the other threads
		return err
	}
	return unix.Setns(namespace, unix.CLONE_NEWNS)
}

// NewView returns a confinement by another plan, beside c, which is the init's first.
// It is built from the machine's own mounts just as c was, before anything runs in
// it. The two share their network, their processes, /tmp and the caches.
func (c *Confinement) NewView(planned *plan.Plan) (view *Confinement, failed []string, err error) {
	view = &Confinement{confined: newThread(), mounted: make(map[string]uint64)}
	if planned.Mode == policy.Namespaces {
		failed, err = view.mountFrom(c.pristine, planned)
	}
	if err == nil {
		err = view.confine(planned)
	}
	if err != nil {
		view.Close()
		return nil, nil, err
	}
	return view, failed, nil
}

func (c *Confinement) mountFrom(pristine int, planned *plan.Plan) (failed []string, err error) {
	// An overlay's upper directory can be mounted only once, so the first view's is used again.
	inherited := make(map[string]int)
	for _, m := range append([]plan.Mount{{Kind: plan.Overlay, Target: sharedMemory}}, planned.Mounts...) {
		if m.Kind != plan.Overlay {
			continue
		}
		tree, err := unix.OpenTree(unix.AT_FDCWD, m.Target, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", m.Target, err)
		}
		defer unix.Close(tree)
		inherited[m.Target] = tree
	}
	c.mounter = newThread()
	err = c.mounter.do(func() error {
		if err := enterMounts(pristine); err != nil {
			return err
		}
		namespace, err := unshareMounts()
		if err != nil {
			return err
		}
		defer unix.Close(namespace)
		failed, err = buildMounts(planned, inherited)
		if err != nil {
			return err
		}
		return c.confined.do(func() error { return enterMounts(namespace) })
	})
	return failed, err
}

// Close ends a view's threads. What runs in it goes on.
func (c *Confinement) Close() {
	c.confined.end()
	c.mounter.end()
}
