package kube

import (
	"cmp"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	// nameLabel marks a workspace's objects, and holds its name.
	nameLabel = "loomtools-workspace"
	// instanceLabel tells a workspace from an earlier one of its name that is still being removed.
	instanceLabel = "loomtools-instance"
	tokenKey      = "token"
	port          = 8080
	// root lies below the volume's top, which belongs to root: git would refuse it.
	root = "/work/space"
	user = 10001
	// afterTheEnd is how long a workspace that has failed stays to say why.
	afterTheEnd = 10 * time.Minute
)

func newJob(o Options) *batchv1.Job {
	meta := metav1.ObjectMeta{
		Name: o.Name,
		Labels: map[string]string{
			"app.kubernetes.io/name": "loomtools",
			nameLabel:                o.Name,
			instanceLabel:            string(uuid.NewUUID())[:8],
		},
	}
	job := &batchv1.Job{ObjectMeta: meta}
	job.Spec = batchv1.JobSpec{
		ActiveDeadlineSeconds:   new(int64(math.Ceil(cmp.Or(o.Deadline, DefaultDeadline).Seconds()))),
		TTLSecondsAfterFinished: new(int32(afterTheEnd.Seconds())),
		// Another pod would be an empty workspace under the same name.
		BackoffLimit: new(int32(0)),
		// This makes the Job remember an eviction after its pod has gone.
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action: batchv1.PodFailurePolicyActionFailJob,
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{
				{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
			},
		}}},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(meta.Labels)},
			Spec:       newPod(o, ownedName(job)),
		},
	}
	if o.Customize != nil {
		o.Customize(job)
	}
	return job
}

// newPod passes the "restricted" level of Pod Security.
func newPod(o Options, secret string) corev1.PodSpec {
	// The shell stays, and ignores SIGTERM. loomtools would exit with 0, and the Job would
	// then take an eviction for success, and forget it.
	const script = `mkdir -p ` + root + ` /work/home && loomtools serve -w ` + root + ` "$@"; exit $?`
	// Port forwarding reaches loopback, and nothing else in the cluster does.
	command := []string{"sh", "-c", script, "sh", "--listen=127.0.0.1:" + strconv.Itoa(port)}
	for _, flag := range o.Flags {
		command = append(command, literal(flag))
	}
	token := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: tokenKey}
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	return corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(2)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      new(int64(user)),
			RunAsGroup:     new(int64(user)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{{Name: "work", VolumeSource: scratch}, {Name: "tmp", VolumeSource: scratch}},
		Containers: []corev1.Container{{
			Name:    "loomtools",
			Image:   o.Image,
			Command: command,
			Env: []corev1.EnvVar{
				{Name: "HOME", Value: "/work/home"},
				{Name: "LOOM_SERVER_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}},
			},
			VolumeMounts:             []corev1.VolumeMount{{Name: "work", MountPath: "/work"}, {Name: "tmp", MountPath: "/tmp"}},
			Resources:                resources(o.Resources),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

// literal keeps Kubernetes from replacing $(NAME) in an argument by a variable.
func literal(argument string) string { return strings.ReplaceAll(argument, "$", "$$") }

func resources(given corev1.ResourceRequirements) corev1.ResourceRequirements {
	list := func(cpu, memory, disk string) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse(cpu),
			corev1.ResourceMemory:           resource.MustParse(memory),
			corev1.ResourceEphemeralStorage: resource.MustParse(disk),
		}
	}
	limits := list("2", "2Gi", "10Gi")
	maps.Copy(limits, given.Limits)
	requests := list("50m", "128Mi", "256Mi")
	for name, request := range requests {
		if limit := limits[name]; limit.Cmp(request) < 0 {
			requests[name] = limit
		}
	}
	maps.Copy(requests, given.Requests)
	return corev1.ResourceRequirements{Limits: limits, Requests: requests, Claims: given.Claims}
}

func deadlineOf(job *batchv1.Job) time.Duration {
	if job.Spec.ActiveDeadlineSeconds == nil {
		return 0
	}
	return time.Duration(*job.Spec.ActiveDeadlineSeconds) * time.Second
}

// ownedName is the name of a Job's Secret and NetworkPolicy.
func ownedName(job *batchv1.Job) string { return job.Name + "-" + job.Labels[instanceLabel] }

func ownedBy(job *batchv1.Job) metav1.ObjectMeta {
	owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}
	return metav1.ObjectMeta{Name: ownedName(job), Labels: job.Labels, OwnerReferences: []metav1.OwnerReference{owner}}
}

func newSecret(job *batchv1.Job, token string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: ownedBy(job), Immutable: new(true), StringData: map[string]string{tokenKey: token}}
}

// newPolicy admits no connection, and lets none out unless egress is set.
func newPolicy(job *batchv1.Job, egress bool) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: ownedBy(job)}
	policy.Spec.PodSelector.MatchLabels = map[string]string{batchv1.ControllerUidLabel: string(job.UID)}
	policy.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	if !egress {
		policy.Spec.PolicyTypes = append(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	}
	return policy
}
