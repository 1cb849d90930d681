package kube

import (
	"cmp"
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/loomtools/internal/base/fault"
)

// Cluster says where workspaces run. The zero value is where kubectl would act, or
// inside a pod, that pod's own cluster and namespace.
type Cluster struct {
	// Kubeconfig and Context are as for kubectl.
	Kubeconfig, Context string
	// Config, if set, replaces them.
	Config    *rest.Config
	Namespace string
}

// api is the part of the Kubernetes API that a workspace needs, in one namespace.
type api struct {
	config    *rest.Config
	namespace string
	core      rest.Interface
	jobs      batchclient.JobInterface
	pods      coreclient.PodInterface
	events    coreclient.EventInterface
	secrets   coreclient.SecretInterface
	policies  networkingclient.NetworkPolicyInterface
}

func (c Cluster) load() (*rest.Config, string, error) {
	if c.Config != nil {
		return rest.CopyConfig(c.Config), cmp.Or(c.Namespace, metav1.NamespaceDefault), nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.Context})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := loader.Namespace()
	return config, cmp.Or(c.Namespace, namespace), err
}

func (c Cluster) connect() (*api, error) {
	config, namespace, err := c.load()
	if err != nil {
		return nil, fault.New(fault.Unavailable, "No cluster is configured: %w", err).
			WithHint("Check that `kubectl get pods` works.")
	}
	if config.QPS == 0 {
		config.QPS = -1 // the default of 5 a second would slow a start, and the server has limits of its own
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	batch, err := batchclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	networking, err := networkingclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &api{
		config:    config,
		namespace: namespace,
		core:      core.RESTClient(),
		jobs:      batch.Jobs(namespace),
		pods:      core.Pods(namespace),
		events:    core.Events(namespace),
		secrets:   core.Secrets(namespace),
		policies:  networking.NetworkPolicies(namespace),
	}, nil
}

// explain turns a failure of the API into an error with a next step.
func (a *api) explain(verb, name string, err error) error {
	kind, hint := fault.Unavailable, ""
	switch {
	case apierrors.IsAlreadyExists(err):
		kind, hint = fault.Conflict, "Choose another name, or delete that workspace."
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		kind, hint = fault.Denied, "kube/deploy/rbac.yaml has the rights that are needed."
	case apierrors.IsInvalid(err):
		kind = fault.Invalid
	}
	return fault.New(kind, "Cannot %s %s in the namespace %s: %w", verb, name, a.namespace, err).WithHint("%s", hint)
}

// job returns a workspace's Job. A Job that is not one of ours is never touched.
func (a *api) job(ctx context.Context, name string) (*batchv1.Job, error) {
	job, err := a.jobs.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && job.Labels[nameLabel] != name {
		return nil, fault.New(fault.NotFound, "The namespace %s has no workspace %s", a.namespace, name).
			WithHint("It may have been deleted, or have passed its deadline. `kubectl loomtools ls` lists those there are.")
	}
	if err != nil {
		return nil, a.explain("read", name, err)
	}
	return job, nil
}

func (a *api) delete(ctx context.Context, name string) error {
	job, err := a.job(ctx, name)
	if err != nil {
		return err
	}
	err = a.jobs.Delete(ctx, name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     &metav1.Preconditions{UID: &job.UID},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return a.explain("delete", name, err)
	}
	return nil
}

// cleanUp deletes a workspace even if the caller's context has ended, or it is gone already.
func (a *api) cleanUp(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := a.delete(ctx, name); !fault.Is(err, fault.NotFound) {
		return err
	}
	return nil
}
