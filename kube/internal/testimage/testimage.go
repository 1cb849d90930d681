// Package testimage builds images for the cluster of scripts/cluster, which has no registry.
package testimage

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// Small has a shell and loomtools.
	Small = "localhost/small:test"
	// Go has the Go toolchain too.
	Go = "localhost/go:test"
)

// OnTestCluster reports whether scripts/cluster runs this program. Tests and benchmarks
// never use a cluster of the user's.
func OnTestCluster() bool { return os.Getenv("LOOMTOOLS_TEST_CLUSTER") != "" }

// Build makes the images in dir, from this machine's own programs, and hands them to the node.
func Build(dir string) error {
	const script = `
		project=$(go list -m -f {{.Dir}} example.com/loomtools)
		CGO_ENABLED=0 go -C "$project" build -ldflags=-s -o "$1/small/bin/" ./cmd/loomtools
		cd "$1"
		mkdir small/tmp image
		cp /bin/busybox small/bin/
		for applet in $(/bin/busybox --list); do [ -e small/bin/$applet ] || ln -s busybox small/bin/$applet; done
		tar -C small -cf image/small.tar .
		tar -C "$(go env GOROOT)" -chf image/go.tar --transform 's,^,go/,' --exclude testdata --exclude '*_test.go' \
			--exclude src/cmd bin/go pkg lib src go.env VERSION`
	layers := exec.Command("sh", "-ec", script, "sh", dir)
	if out, err := layers.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	dir = filepath.Join(dir, "image")
	var manifest []map[string]any
	for name, files := range map[string][]string{Small: {"small.tar"}, Go: {"small.tar", "go.tar"}} {
		config, err := imageConfig(dir, files)
		file := fmt.Sprintf("%d.json", len(manifest))
		if err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), config, 0o644)); err != nil {
			return err
		}
		manifest = append(manifest, map[string]any{"RepoTags": []string{name}, "Config": file, "Layers": files})
	}
	data, err := json.Marshal(manifest)
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "manifest.json"), data, 0o644)); err != nil {
		return err
	}
	return importImages(dir)
}

func imageConfig(dir string, layers []string) ([]byte, error) {
	var digests []string
	for _, layer := range layers {
		data, err := os.ReadFile(filepath.Join(dir, layer))
		if err != nil {
			return nil, err
		}
		digests = append(digests, fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
	}
	return json.Marshal(map[string]any{
		"os":           "linux",
		"architecture": runtime.GOARCH,
		"config":       map[string]any{"Env": []string{"PATH=/bin:/go/bin", "CGO_ENABLED=0"}},
		"rootfs":       map[string]any{"type": "layers", "diff_ids": digests},
	})
}

func importImages(dir string) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		archive := tar.NewWriter(writer)
		writer.CloseWithError(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	}()
	ctr := exec.Command("ctr", strings.Fields("-n k8s.io images import -")...)
	ctr.Stdin = reader
	if out, err := ctr.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
