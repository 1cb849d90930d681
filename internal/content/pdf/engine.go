package pdf

import (
	"context"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// engineMemory is all the memory that PDFium can address.
const engineMemory = 320 << 20

// startEngine loads PDFium, with access to no file. It is never closed, since the
// worker exits.
func startEngine(cacheDir string) (pdfium.Pdfium, error) {
	pool, err := compile(cacheDir)
	if err != nil && cacheDir != "" {
		_ = os.RemoveAll(cacheDir) // it is damaged, or the disk is full: the next use tries again
		pool, err = compile("")
	}
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // what compiling took must not add to what the document takes
	return pool.GetInstanceWithContext(context.Background())
}

func compile(cacheDir string) (pdfium.Pool, error) {
	const wasmPage, mostThreads = 64 << 10, 4
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(engineMemory / wasmPage)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), mostThreads))
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(mapMemory))
	return webassembly.Init(webassembly.Config{
		Context:       ctx,
		MaxTotal:      1,
		RuntimeConfig: config,
		FSConfig:      wazero.NewFSConfig(),
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
}

// mapping is the engine's memory. It grows in place, where a slice would be
// copied and so need twice as much.
type mapping []byte

func mapMemory(_, most uint64) experimental.LinearMemory {
	memory, err := unix.Mmap(-1, 0, int(most), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		panic(err) // the interface has no error, and only the worker ends
	}
	return mapping(memory)
}

func (m mapping) Reallocate(size uint64) []byte { return m[:size] }

func (m mapping) Free() {}
