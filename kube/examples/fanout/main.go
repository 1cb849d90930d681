// Command fanout runs one task in many workspaces at once, and gathers their diffs.
//
//	go run ./examples/fanout -image IMAGE -from ~/project -n 20 -out diffs calls.jsonl
//
// The task is a file of calls, one a line, as for `loomtools run`. A real agent would
// put its loop with a model where runTask reads that file.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"

	"example.com/loomtools"
	"example.com/loomtools/kube"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/remote"
)

func main() {
	var options kube.Options
	flag.StringVar(&options.Image, "image", "", "the workspaces' image")
	flag.StringVar(&options.From, "from", ".", "the directory to fill each with")
	flag.StringVar(&options.Cluster.Namespace, "namespace", "", "the namespace to run in")
	count := flag.Int("n", 3, "how many workspaces")
	out := flag.String("out", "diffs", "the directory for the diffs")
	flag.Parse()
	task, err := os.ReadFile(flag.Arg(0))
	if err == nil {
		err = os.MkdirAll(*out, 0o755)
	}
	if err != nil {
		log.Fatal(err)
	}
	if failed := fanOut(options, *count, task, *out); failed > 0 {
		log.Fatalf("%d of %d failed", failed, *count)
	}
}

func fanOut(options kube.Options, count int, task []byte, out string) int64 {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var failed atomic.Int64
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			if err := attempt(ctx, options, task, filepath.Join(out, fmt.Sprintf("%d.diff", i))); err != nil {
				log.Printf("attempt %d: %v", i, err)
				failed.Add(1)
			}
		})
	}
	all.Wait()
	return failed.Load()
}

func attempt(ctx context.Context, options kube.Options, task []byte, diffFile string) error {
	workspace, err := kube.Start(ctx, options)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if err := runTask(ctx, workspace, workspace.Name(), task); err != nil {
		return err
	}
	var diff bytes.Buffer
	if _, err := workspace.WriteNetDiff(ctx, &diff, loomtools.DiffOptions{}); err != nil {
		return err
	}
	return os.WriteFile(diffFile, diff.Bytes(), 0o644)
}

// runTask works on a local toolset just as well.
func runTask(ctx context.Context, tools remote.Tools, name string, task []byte) error {
	for line := range bytes.Lines(bytes.TrimSpace(task)) {
		outcome := tools.Execute(ctx, modelapi.Native.Call(line))
		fmt.Printf("── %s: %s\n%s\n", name, outcome.Name, outcome.Text)
		if !outcome.OK() {
			return outcome.Err
		}
	}
	return nil
}
