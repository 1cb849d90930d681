package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/loomtools/internal/base/words"
)

// state is what has become of a workspace.
type state struct {
	// pod is the name of its pod while that runs.
	pod string
	// over means that it will never run, or never again.
	over bool
	// text follows the workspace's name and "is" or "was".
	text, hint string
}

func ended(hint, format string, operands ...any) state {
	return state{over: true, text: oneLine(format, operands...), hint: hint}
}

func waiting(format string, operands ...any) state { return state{text: oneLine(format, operands...)} }

func oneLine(format string, operands ...any) string {
	return words.Shorten(strings.Join(strings.Fields(fmt.Sprintf(format, operands...)), " "), 600)
}

const filesAreLost = "Its files are lost. "

func podsOf(job *batchv1.Job) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(job.UID)}
}

// inspect asks the cluster what has become of a workspace.
func (a *api) inspect(ctx context.Context, job *batchv1.Job) (state, error) {
	pods, err := a.pods.List(ctx, podsOf(job))
	if err != nil {
		return state{}, err
	}
	var pod *corev1.Pod
	if len(pods.Items) > 0 {
		pod = &pods.Items[0]
	}
	if s := stateOf(job, pod); s.pod != "" {
		return s, nil
	}
	now, err := a.jobs.Get(ctx, job.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && now.UID != job.UID {
		return ended("", "deleted"), nil
	}
	if err != nil {
		return state{}, err
	}
	s := stateOf(now, pod)
	if pod == nil && !s.over {
		s.text = cmp.Or(a.refusalOf(ctx, job), s.text)
	}
	return s, nil
}

// refusalOf says why the Job's pod was not admitted, as by a quota, or returns "".
func (a *api) refusalOf(ctx context.Context, job *batchv1.Job) string {
	selector := "reason=FailedCreate,involvedObject.uid=" + string(job.UID)
	events, err := a.events.List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return oneLine("refused a pod: %s", events.Items[len(events.Items)-1].Message)
}

// stateOf takes a Job and its pod, which may be nil.
func stateOf(job *batchv1.Job, pod *corev1.Pod) state {
	failure := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		isEnd := c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobComplete
		return isEnd && c.Status == corev1.ConditionTrue
	})
	reason := ""
	if failure >= 0 {
		reason = job.Status.Conditions[failure].Reason
	}
	switch {
	case reason == batchv1.JobReasonDeadlineExceeded:
		return ended(filesAreLost+"Give the next one a longer deadline.", "ended at its deadline of %v", deadlineOf(job))
	case pod != nil:
		return stateOfPod(pod)
	case reason == batchv1.JobReasonPodFailurePolicy:
		return ended(filesAreLost+"Start another.", "evicted")
	case failure >= 0:
		return ended(filesAreLost+"Start another.", "ended when its pod was deleted")
	}
	return waiting("waiting for its pod to be created")
}

func stateOfPod(pod *corev1.Pod) state {
	const evictedHint = filesAreLost + "Start another, with more disk or memory if it ran out of those."
	if pod.Status.Reason == "Evicted" {
		return ended(evictedHint, "evicted: %s", pod.Status.Message)
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue:
			return ended(evictedHint, "evicted: %s", cmp.Or(c.Message, c.Reason))
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			return waiting("waiting for a node: %s", c.Message)
		}
	}
	var container corev1.ContainerState
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Spec.Containers[0].Name {
			container = status.State
		}
	}
	switch {
	case container.Terminated != nil && container.Terminated.Reason == "OOMKilled":
		limit := pod.Spec.Containers[0].Resources.Limits.Memory()
		return ended(filesAreLost+"Give the next one more memory.", "killed for passing its memory limit of %v", limit)
	case pod.DeletionTimestamp != nil:
		return ended(filesAreLost+"Start another.", "ended when its pod was deleted")
	case container.Terminated != nil:
		const hint = "The image needs sh and loomtools on its PATH, and the flags must be ones that `loomtools serve` takes."
		end := container.Terminated
		return ended(hint, "stopped with exit code %d: %s", end.ExitCode, cmp.Or(end.Message, end.Reason))
	case container.Running != nil:
		return state{pod: pod.Name, text: "running"}
	case pod.Status.Phase == corev1.PodFailed:
		return ended("", "rejected by its node: %s", cmp.Or(pod.Status.Message, pod.Status.Reason))
	case container.Waiting == nil:
		return waiting("starting")
	}
	// A first ErrImagePull may pass, so only the back-off after it counts.
	wait := container.Waiting
	if slices.Contains([]string{"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, wait.Reason) {
		return ended("Check the image's name, and that the cluster may pull it.", "unable to get its image: %s", wait.Message)
	}
	return waiting("starting: %s %s", wait.Reason, wait.Message)
}
