package datasets

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

const allowOption = "--allow="

// accessArguments make the server check each token itself, so that no route or header gets around the rules.
func (p *plan) accessArguments() []string {
	if p.dataset.Spec.Access == nil {
		return nil
	}
	arguments := []string{"--jwt-issuer=" + p.Query.JWT.Issuer, "--jwks=" + settings.KeySetURL}
	for _, audience := range p.Query.JWT.Audiences {
		arguments = append(arguments, "--jwt-audience="+audience)
	}
	return append(arguments, allowArguments(p.dataset)...)
}

// MayServe is true for a ready pod that admits nobody whom the Dataset's rules refuse. So a narrower rule holds at once,
// even if no new pod can start, and a wider one costs no pause.
func MayServe(dataset *quothv1.Dataset, pod *corev1.Pod) bool {
	if dataset.Spec.Access == nil {
		return quothv1.IsServing(pod)
	}
	allowed, hasRules := allowArguments(dataset), false
	for _, container := range pod.Spec.Containers {
		for _, argument := range container.Args {
			if !strings.HasPrefix(argument, allowOption) {
				continue
			}
			if hasRules = true; !slices.ContainsFunc(allowed, func(rule string) bool { return settings.Literal(rule) == argument }) {
				return false
			}
		}
	}
	return hasRules && quothv1.IsServing(pod)
}

func allowArguments(dataset *quothv1.Dataset) (arguments []string) {
	for _, rule := range dataset.Spec.Access {
		for _, value := range rule.Values {
			arguments = append(arguments, allowOption+rule.Claim+"="+value)
		}
	}
	return arguments
}
