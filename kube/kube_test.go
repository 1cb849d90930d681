package kube_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/kube"
	"example.com/loomtools/tool"
)

type args = testkit.Args

func TestAWorkspaceIsStartedFoundAndClosed(t *testing.T) {
	n := newNamespace(t)
	from := testkit.Dir(t, map[string]string{"a": "one\n", ".gitignore": ".env\n", ".env": "x", ".git/config": "x", ".git/HEAD": "x"})
	w := n.start(kube.Options{Name: "first", From: from, Flags: []string{"--tools=bash,read_file,undo"}})
	const probe = `id -u; ls -A; ls /var/run/secrets; echo "[$LOOM_SERVER_TOKEN]"; tr -d '\0' </proc/1/environ; touch ~/x`
	ran, text := testkit.OK[struct{ Stdout string }](t, w, "bash", args{"command": probe})
	if ran.Stdout != "10001\n.git\n.gitignore\na\n[]\n" || fmt.Sprint(w.Skipped) != "[.git/config]" {
		t.Errorf("%s\nskipped %v", text, w.Skipped)
	}
	testkit.Contains(t, text, "Permission denied")
	testkit.Fails(t, w, tool.NotFound, "undo", nil)
	testkit.Fails(t, w, tool.Denied, "grep", args{"pattern": "x"})
	policy := n.kubectl("get", "networkpolicy", "-o", "jsonpath={.items[0].spec}")
	uid := n.kubectl("get", "pod", "-o", `jsonpath={.items[0].metadata.labels.batch\.kubernetes\.io/controller-uid}`)
	if want := `{"podSelector":{"matchLabels":{"batch.kubernetes.io/controller-uid":"` + uid + `"}},"policyTypes":["Ingress","Egress"]}`; policy != want {
		t.Errorf("the policy is %s", policy)
	}

	testkit.Must(t, w.Detach())
	_, err := kube.Start(t.Context(), kube.Options{Cluster: n.cluster, Name: "first", Image: smallImage})
	if !errors.Is(err, tool.Conflict) {
		t.Errorf("a second of that name gives %v", err)
	}
	again, err := kube.Find(t.Context(), n.cluster, "first")
	testkit.Must(t, err)
	_, text = testkit.OK[any](t, again, "read_file", args{"path": "a"})
	testkit.Contains(t, text, "one")
	all, err := kube.List(t.Context(), n.cluster)
	if err != nil || len(all) != 1 || all[0].State != "running" || all[0].Expires.Sub(all[0].Started) != kube.DefaultDeadline {
		t.Errorf("%+v, %v", all, err)
	}
	testkit.Must(t, again.Close())
	n.awaitEmpty()
	if _, err := kube.Find(t.Context(), n.cluster, "first"); !errors.Is(err, tool.NotFound) {
		t.Errorf("a closed workspace gives %v", err)
	}
}

func TestAnotherJobIsNeverDeleted(t *testing.T) {
	n := newNamespace(t)
	n.kubectl("create", "job", "theirs", "--image="+smallImage)
	if err := kube.Delete(t.Context(), n.cluster, "theirs"); !errors.Is(err, tool.NotFound) {
		t.Error(err)
	}
	n.kubectl("delete", "job", "theirs")
}

func TestAPodThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	huge := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5000")}
	neverPull := func(job *batchv1.Job) { job.Spec.Template.Spec.Containers[0].ImagePullPolicy = corev1.PullNever }
	asRoot := func(job *batchv1.Job) { job.Spec.Template.Spec.SecurityContext = nil }
	for want, options := range map[string]kube.Options{
		"unable to get its image": {Image: "localhost/missing:test", Customize: neverPull},
		"needs sh and loomtools":  {Image: "localhost/idle:test"},
		"unknown flag: --$(HOME)": {Image: smallImage, Flags: []string{"--$(HOME)"}},
		"violates PodSecurity":    {Image: smallImage, Customize: asRoot, StartTimeout: 15 * time.Second},
		"1 Insufficient cpu":      {Image: smallImage, Resources: corev1.ResourceRequirements{Limits: huge, Requests: huge}, StartTimeout: 15 * time.Second},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			n := newNamespace(t)
			options.Cluster = n.cluster
			if _, err := kube.Start(t.Context(), options); err == nil || !strings.Contains(fault.Text(err), want) {
				t.Errorf("got %v", err)
			}
			n.awaitEmpty()
		})
	}
}

// awaitEnd makes calls until one fails because the workspace is over.
func awaitEnd(t *testing.T, w *kube.Workspace, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var last string
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		last = testkit.Call(ctx, w, "list_files", nil).Text
		if strings.Contains(last, "The workspace "+w.Name()+" was") {
			break
		}
	}
	testkit.Contains(t, last, want, "Its files are lost")
}

func TestAnEvictedWorkspaceSaysSo(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	w := n.start(kube.Options{})
	pod := n.kubectl("get", "pod", "-o", "jsonpath={.items[0].metadata.name}")
	evict := n.command("create", "--raw", "/api/v1/namespaces/"+n.name+"/pods/"+pod+"/eviction", "-f", "-")
	evict.Stdin = strings.NewReader(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"` + pod + `"}}`)
	output(t, evict)
	awaitEnd(t, w, "was evicted")
	n.kubectl("wait", "--for=delete", "pod/"+pod, "--timeout=2m")
	awaitEnd(t, w, "was evicted")
}

func TestAWorkspaceThatIsKilledForMemorySaysSo(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	limits := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100Mi")}
	w := n.start(kube.Options{Resources: corev1.ResourceRequirements{Limits: limits}})
	// A command would be killed first, so loomtools itself must hold the memory.
	testkit.OK[any](t, w, "bash", args{"command": "yes some words | head -c 60000000 > large"})
	testkit.Call(t.Context(), w, "edit_file", args{"path": "large", "old_str": "some", "new_str": "else", "replace_all": true})
	awaitEnd(t, w, "killed for passing its memory limit of 100Mi")
}

func TestAWorkspaceThatNobodyClosesIsRemovedAfterItsDeadline(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	soon := func(job *batchv1.Job) { *job.Spec.TTLSecondsAfterFinished = 15 }
	w := n.start(kube.Options{Deadline: 45 * time.Second, Customize: soon})
	awaitEnd(t, w, "ended at its deadline of 45s")
	n.awaitEmpty()
}

func TestTheSearchProxyDeploys(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	manifest, err := os.ReadFile("deploy/search-proxy.yaml")
	testkit.Must(t, err)
	n.kubectl("create", "secret", "generic", "loomtools-search", "--from-literal=LOOM_SERVER_TOKEN=made-up")
	apply := n.command("apply", "-f", "-")
	apply.Stdin = strings.NewReader(strings.Replace(string(manifest), "image: IMAGE", "image: "+smallImage, 1))
	output(t, apply)
	n.kubectl("rollout", "status", "deployment/loomtools-search", "--timeout=3m")
	n.kubectl("delete", "deployment/loomtools-search")
}

func TestThePlugin(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	from := testkit.Dir(t, map[string]string{"a": "one\n"})
	if name := n.kubectl("loomtools", "up", "fix", "--image", smallImage, "--from", from, "--memory", "1Gi", "--", "--max-text=500"); name != "fix" {
		t.Errorf("up printed %q", name)
	}
	testkit.Contains(t, n.kubectl("loomtools", "ls"), "fix", smallImage, "running")
	mcp := n.command("loomtools", "mcp", "fix")
	mcp.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"bash","arguments":{"command":"echo two >> a"}}}
`)
	testkit.Contains(t, output(t, mcp), "update a")
	testkit.Contains(t, n.kubectl("loomtools", "diff", "fix"), " one\n+two")
	n.kubectl("loomtools", "down", "fix")
	n.awaitEmpty()
}

var brokenProject = map[string]string{
	"go.mod": "module greeter\n\ngo 1.22\n",
	"greet.go": `package greeter

import "net"

func Greet(l net.Listener) {
	c, _ := l.Accept()
	c.Write([]byte("helo"))
	c.Close()
}
`,
	"greet_test.go": `package greeter

import (
	"io"
	"net"
	"testing"
)

func TestGreet(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go Greet(l)
	c, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(c); string(got) != "hello" {
		t.Fatalf("the server said %s", got)
	}
}
`,
}

func TestAScriptedAgentMendsATestInEachOfSeveralPods(t *testing.T) {
	const pods = 3
	const goTest = `{"name":"bash","arguments":{"command":"go test -vet=off .","timeout_secs":300}}` + "\n"
	const edit = `{"name":"edit_file","arguments":{"path":"greet.go","old_str":"helo","new_str":"hello"}}` + "\n"
	n := newNamespace(t)
	work := testkit.Dir(t, map[string]string{"task": goTest + edit + goTest})
	fanout := exec.Command(filepath.Join(programs, "fanout"), "-namespace", n.name, "-image", goImage,
		"-from", testkit.Dir(t, brokenProject), "-n", fmt.Sprint(pods), "task")
	fanout.Dir = work
	log := output(t, fanout)
	if strings.Count(log, "the server said helo") != pods || strings.Count(log, "ok  \tgreeter") != pods {
		t.Fatal(log)
	}
	for i := range pods {
		mend := exec.Command("sh", "-ec", `git apply "$0"; go test -vet=off .`, fmt.Sprintf("%s/diffs/%d.diff", work, i))
		mend.Dir = testkit.Dir(t, brokenProject)
		output(t, mend)
	}
	n.awaitEmpty()
}
