// Command bench measures many workspaces on the cluster of scripts/cluster, beside the
// time that Kubernetes itself takes to start their pods.
//
//	scripts/cluster go -C kube run ./bench
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/loomtools/kube"
	"example.com/loomtools/kube/internal/testimage"
	"example.com/loomtools/tool"
)

const (
	workspaces   = 20
	readyTarget  = time.Second
	memoryTarget = 40 // MiB
)

func main() {
	if !testimage.OnTestCluster() {
		log.Fatal("Run it as: scripts/cluster go -C kube run ./bench")
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := testimage.Build(dir); err != nil {
		return err
	}
	running, err := watchPods(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	all, ready, err := startAll(ctx)
	if err != nil {
		return err
	}
	var podTimes, lags []time.Duration
	for i, w := range all {
		podAt, seen := running.Load(w.Name())
		if !seen {
			return errors.New("a pod was never seen to run")
		}
		podTimes = append(podTimes, podAt.(time.Time).Sub(start))
		lags = append(lags, ready[i].Sub(podAt.(time.Time)))
		// Memory is measured with the sandbox and the history set up, as in real use.
		if outcome := w.Execute(ctx, tool.Call{Name: "bash", Arguments: []byte(`{"command":"echo > a"}`)}); !outcome.OK() {
			return outcome.Err
		}
	}
	time.Sleep(3 * time.Second)
	memory, err := memoryByPod()
	if err != nil || len(memory) != workspaces {
		return fmt.Errorf("the memory of %d pods was read: %w", len(memory), err)
	}
	return report(podTimes, lags, memory)
}

func report(podTimes, lags []time.Duration, memory []int) error {
	slices.Sort(podTimes)
	slices.Sort(lags)
	slices.Sort(memory)
	const middle, last = workspaces / 2, workspaces - 1
	fmt.Printf("| %d workspaces at once | Median | Worst | Target |\n|---|---|---|---|\n", workspaces)
	fmt.Printf("| Until Kubernetes reports the pod running | %.1f s | %.1f s | |\n",
		podTimes[middle].Seconds(), podTimes[last].Seconds())
	fmt.Printf("| From then until it takes calls | %.2f s | %.2f s | ≤ %v |\n",
		lags[middle].Seconds(), lags[last].Seconds(), readyTarget)
	fmt.Printf("| Idle memory after a command, with the helpers | %d MiB | %d MiB | ≤ %d MiB |\n",
		memory[middle], memory[last], memoryTarget)
	if lags[last] > readyTarget || memory[last] > memoryTarget {
		return errors.New("a target is missed")
	}
	return nil
}

func startAll(ctx context.Context) (all []*kube.Workspace, ready []time.Time, err error) {
	all = make([]*kube.Workspace, workspaces)
	ready = make([]time.Time, workspaces)
	errs := make([]error, workspaces)
	var starting sync.WaitGroup
	for i := range all {
		starting.Go(func() {
			all[i], errs[i] = kube.Start(ctx, kube.Options{Image: testimage.Small})
			ready[i] = time.Now()
		})
	}
	starting.Wait()
	return all, ready, errors.Join(errs...)
}

// watchPods notes, by a workspace's name, when its pod is first reported as running.
func watchPods(ctx context.Context) (*sync.Map, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	watch, err := core.Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	running := new(sync.Map)
	go func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Status.Phase == corev1.PodRunning {
				running.LoadOrStore(pod.Labels["job-name"], time.Now())
			}
		}
	}()
	return running, nil
}

// memoryByPod adds up, in MiB, the resident memory of each pod's loomtools and the
// private memory of its helpers, which share its code.
func memoryByPod() (sizes []int, err error) {
	processes, err := filepath.Glob("/proc/[0-9]*")
	kibibytes := make(map[string]int)
	for _, process := range processes {
		if program, _ := os.Readlink(process + "/exe"); filepath.Base(program) != "loomtools" {
			continue
		}
		pod, _ := os.Readlink(process + "/ns/net")
		status, _ := os.ReadFile(process + "/status")
		arguments, _ := os.ReadFile(process + "/cmdline")
		field := "RssAnon:"
		if strings.Contains(string(arguments), "--listen") {
			field = "VmRSS:"
		}
		_, rest, _ := strings.Cut(string(status), field)
		number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		size, err := strconv.Atoi(number)
		if err != nil {
			return nil, err
		}
		kibibytes[pod] += size
	}
	for _, size := range kibibytes {
		sizes = append(sizes, (size+1023)>>10)
	}
	return sizes, err
}
