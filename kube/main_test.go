package kube_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/kube"
	"example.com/loomtools/kube/internal/testimage"
)

const smallImage, goImage = testimage.Small, testimage.Go

// programs holds the plugin and the example.
var programs string

func TestMain(m *testing.M) {
	if !testimage.OnTestCluster() {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "kube")
	if err == nil {
		err = prepare(dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Println(err)
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

func prepare(dir string) error {
	build := exec.Command("go", "build", "-ldflags=-s", "-o", dir, "./cmd/...", "./examples/...")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	programs = dir
	if err := os.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH")); err != nil {
		return err
	}
	return testimage.Build(dir)
}

// namespace is one test's own. It enforces the restricted level of Pod Security.
type namespace struct {
	t    *testing.T
	name string
	// cluster has only the rights of deploy/rbac.yaml.
	cluster kube.Cluster
}

func newNamespace(t *testing.T) *namespace {
	t.Helper()
	if !testimage.OnTestCluster() {
		t.Skip("it needs a cluster: run scripts/cluster go -C kube test ./...")
	}
	n := &namespace{t: t, name: fmt.Sprintf("test-%d", time.Now().UnixNano())}
	n.kubectl("create", "namespace", n.name)
	n.kubectl("label", "namespace", n.name, "pod-security.kubernetes.io/enforce=restricted")
	n.kubectl("apply", "-f", "deploy/rbac.yaml")
	n.kubectl("wait", "--for=create", "serviceaccount/default")
	admin, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	testkit.Must(t, err)
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = n.kubectl("create", "token", "loomtools-client")
	n.cluster = kube.Cluster{Config: config, Namespace: n.name}
	return n
}

func (n *namespace) command(args ...string) *exec.Cmd {
	if args[0] == "loomtools" { // a plugin's name must come first
		return exec.Command("kubectl", append([]string{args[0], "-n", n.name}, args[1:]...)...)
	}
	return exec.Command("kubectl", append([]string{"-n", n.name}, args...)...)
}

func (n *namespace) kubectl(args ...string) string {
	n.t.Helper()
	return strings.TrimSpace(output(n.t, n.command(args...)))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

func (n *namespace) start(options kube.Options) *kube.Workspace {
	n.t.Helper()
	options.Cluster = n.cluster
	options.Image = smallImage
	w, err := kube.Start(n.t.Context(), options)
	testkit.Must(n.t, err)
	n.t.Cleanup(func() { testkit.Must(n.t, w.Close()) })
	return w
}

func (n *namespace) awaitEmpty() {
	n.t.Helper()
	var left string
	for range 120 {
		left = n.kubectl("get", "jobs,pods,secrets,networkpolicies", "-o", "name")
		if left == "" {
			return
		}
		time.Sleep(time.Second)
	}
	n.t.Errorf("these are left:\n%s", left)
}
