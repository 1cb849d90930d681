// Package kube runs loomtools workspaces on Kubernetes, one pod each.
//
// [Start] returns a ready [Workspace], which has the methods of a local toolset. It is
// a Job with a deadline, and a Secret and a NetworkPolicy that the Job owns, so the
// cluster removes all of it even if this program dies. Calls go through the API
// server's port forwarding, so they need no Service and no route to the pod.
//
// It is a module of its own, which keeps client-go out of the loomtools binary.
package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/remote"
)

// The defaults of [Options].
const (
	DefaultDeadline     = 4 * time.Hour
	DefaultStartTimeout = 5 * time.Minute
)

// Options describe a workspace. Only Image is required.
type Options struct {
	Cluster Cluster
	// Name is a DNS label of up to 52 characters. The default is a random one.
	Name string
	// Image has sh and loomtools on its PATH, and whatever the agent's commands need.
	Image string
	// From is a local directory to fill the workspace with. What git ignores stays
	// behind, as do git's hooks and settings. The history begins after the filling.
	From string
	// Flags, such as --hide=.env, are the policy of the workspace's loomtools.
	Flags []string
	// Egress lets the pod open connections, which commands can do only with --allow-net
	// too. Without it the pod has no network at all, where the cluster enforces policies.
	Egress bool

	// Resources override, one by one, the default limits of 2 CPUs, 2 GiB of memory and
	// 10 GiB of disk, and the default requests of 50 millicores, 128 MiB and 256 MiB.
	Resources corev1.ResourceRequirements
	// Deadline is how long the workspace lives at most.
	Deadline time.Duration
	// StartTimeout is how long Start waits for a node, the image and the server.
	StartTimeout time.Duration
	// Customize may change the Job before it is created, such as to add a node selector,
	// a runtime class or pull secrets.
	Customize func(*batchv1.Job)
}

// Workspace is a running workspace, and a client of it.
type Workspace struct {
	*remote.Client
	// Skipped names the entries of [Options.From] that were left out, beside ignored ones.
	Skipped []string

	name string
	api  *api
}

// Name returns the name by which [Find] finds the workspace.
func (w *Workspace) Name() string { return w.name }

// Detach closes the client, which ends its jobs, and leaves the workspace running.
func (w *Workspace) Detach() error { return w.Client.Close() }

// Close deletes the workspace, with all its files.
func (w *Workspace) Close() error {
	_ = w.Client.Close() // the pod may be gone, and the session goes with it anyway
	return w.api.cleanUp(w.name)
}

// Start creates a workspace, and returns once it takes calls. If it fails it leaves
// nothing behind, and the error says why the pod did not start.
func Start(ctx context.Context, options Options) (*Workspace, error) {
	options.Name = cmp.Or(options.Name, "loom-"+strings.ToLower(rand.Text()[:10]))
	if err := options.check(); err != nil {
		return nil, err
	}
	var source *loomtools.Toolset
	if options.From != "" {
		var err error
		source, err = loomtools.Open(options.From, &loomtools.Options{ReadOnly: true, NoHistory: true})
		if err != nil {
			return nil, err
		}
		defer source.Close()
	}
	api, err := options.Cluster.connect()
	if err != nil {
		return nil, err
	}
	job, err := api.jobs.Create(ctx, newJob(options), metav1.CreateOptions{})
	if err != nil {
		return nil, api.explain("create", options.Name, err)
	}
	w, err := api.bringUp(ctx, job, options)
	if err == nil && source != nil {
		err = w.fill(ctx, source)
	}
	if err != nil {
		if w != nil {
			_ = w.Detach() // the first error is the one to tell
		}
		_ = api.cleanUp(options.Name) // if this fails, the deadline does it
		return nil, err
	}
	return w, nil
}

func (o Options) check() error {
	const longestName = 52 // a Job's pod adds to it
	switch {
	case o.Image == "":
		return fault.New(fault.Invalid, "No image is named").WithHint("Build one with kube/deploy/Containerfile.")
	case len(o.Name) > longestName || len(validation.IsDNS1123Label(o.Name)) > 0:
		return fault.New(fault.Invalid, "%q cannot name a workspace", o.Name).
			WithHint("Use up to %d lower-case letters, digits and hyphens.", longestName)
	case o.Deadline < 0 || o.StartTimeout < 0:
		return fault.New(fault.Invalid, "A time limit is negative")
	}
	return nil
}

// bringUp adds what the Job owns, and waits for its server. No command can run before
// the policy exists, since nobody has the token until then.
func (a *api) bringUp(ctx context.Context, job *batchv1.Job, options Options) (*Workspace, error) {
	token := rand.Text() + rand.Text()
	if _, err := a.secrets.Create(ctx, newSecret(job, token), metav1.CreateOptions{}); err != nil {
		return nil, a.explain("create the token of", job.Name, err)
	}
	if _, err := a.policies.Create(ctx, newPolicy(job, options.Egress), metav1.CreateOptions{}); err != nil {
		return nil, a.explain("create the network policy of", job.Name, err)
	}
	return a.open(ctx, job, token, cmp.Or(options.StartTimeout, DefaultStartTimeout))
}

func (w *Workspace) fill(ctx context.Context, source *loomtools.Toolset) error {
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := source.Download(ctx, writer, loomtools.DownloadOptions{SkipIgnored: true})
		writer.CloseWithError(err)
		packed <- err
	}()
	done, err := w.Upload(ctx, reader, loomtools.UploadOptions{Unrecorded: true})
	reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	if err != nil {
		return err
	}
	w.Skipped = done.Skipped
	return nil
}

// Find connects to a workspace that was started before, by any program.
func Find(ctx context.Context, cluster Cluster, name string) (*Workspace, error) {
	api, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	job, err := api.job(ctx, name)
	if err != nil {
		return nil, err
	}
	secret, err := api.secrets.Get(ctx, ownedName(job), metav1.GetOptions{})
	if err != nil {
		return nil, api.explain("read the token of", name, err)
	}
	return api.open(ctx, job, string(secret.Data[tokenKey]), DefaultStartTimeout)
}

// Delete deletes a workspace with all its files, whether it is running or not.
func Delete(ctx context.Context, cluster Cluster, name string) error {
	api, err := cluster.connect()
	if err != nil {
		return err
	}
	return api.delete(ctx, name)
}

// Summary describes a workspace.
type Summary struct {
	Name, Image      string
	Started, Expires time.Time
	// State is "running", or says why it is not.
	State string
}

// List returns the workspaces of a namespace, sorted by name.
func List(ctx context.Context, cluster Cluster) ([]Summary, error) {
	api, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	ours := metav1.ListOptions{LabelSelector: nameLabel}
	jobs, err := api.jobs.List(ctx, ours)
	if err != nil {
		return nil, api.explain("list", "workspaces", err)
	}
	pods, err := api.pods.List(ctx, ours)
	if err != nil {
		return nil, api.explain("list", "workspaces", err)
	}
	podOf := make(map[string]*corev1.Pod)
	for i, pod := range pods.Items {
		podOf[pod.Labels[batchv1.ControllerUidLabel]] = &pods.Items[i]
	}
	var all []Summary
	for _, job := range jobs.Items {
		started := job.CreationTimestamp.Time
		all = append(all, Summary{
			Name:    job.Name,
			Image:   job.Spec.Template.Spec.Containers[0].Image,
			Started: started,
			Expires: started.Add(deadlineOf(&job)),
			State:   stateOf(&job, podOf[string(job.UID)]).text,
		})
	}
	return all, nil
}
