//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const prometheusURL = "http://127.0.0.1:9091"

func TestAlerts(t *testing.T) {
	run(t, "promtool", "test", "rules", "e2e/cluster/alerts.yaml")
	guide, tests := read(t, "docs/platform/operations.md"), read(t, "e2e/cluster/alerts.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "charts/monitoring/files/alerts.yaml"), -1) {
		expect(t, guide, "`"+alert[1]+"`")
		expect(t, tests, `"`+alert[1]+`"`)
	}
}

// startPrometheus scrapes what the chart's ServiceMonitor names, as it would under the Prometheus operator.
func (s *site) startPrometheus(t *testing.T) {
	var monitor struct {
		Spec struct {
			NamespaceSelector struct{ MatchNames []string }
			Selector          struct{ MatchLabels map[string]string }
			Endpoints         []struct{ Port string }
		}
	}
	rendered := helm(t, "template", "quoth", ".", leastValues, "--set=monitoring.prometheusOperator=true", "--show-only=charts/monitoring/templates/monitoring.yaml")
	documents := strings.Split(rendered, "\n---\n")
	isMonitor := func(document string) bool { return strings.Contains(document, "kind: ServiceMonitor") }
	check(t, yaml.Unmarshal([]byte(documents[slices.IndexFunc(documents, isMonitor)]), &monitor))
	var ports, labels []string
	for _, endpoint := range monitor.Spec.Endpoints {
		ports = append(ports, endpoint.Port)
	}
	for name, value := range monitor.Spec.Selector.MatchLabels {
		labels = append(labels, name+"="+value)
	}
	settings := fmt.Sprintf(`
global: {scrape_interval: 5s}
scrape_configs:
  - job_name: quoth
    kubernetes_sd_configs:
      - {role: endpoints, kubeconfig_file: %q, namespaces: {names: [%s]}, selectors: [{role: service, label: %q}]}
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_endpoint_port_name], regex: %q}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_service_label_app_kubernetes_io_component], target_label: component}
`, os.Getenv("KUBECONFIG"), strings.Join(monitor.Spec.NamespaceSelector.MatchNames, ","), strings.Join(labels, ","), strings.Join(ports, "|"))

	prometheus := exec.Command("prometheus", "--config.file", write(t, s.path("prometheus.yaml"), settings),
		"--storage.tsdb.path", s.path("prometheus"), "--web.listen-address", strings.TrimPrefix(prometheusURL, "http://"))
	check(t, prometheus.Start())
	s.stopPrometheus = func() { _, _ = prometheus.Process.Kill(), prometheus.Wait() }
}

// query gives the values of the series, by their component.
func (s *site) query(t *testing.T, expression string) map[string]string {
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	reply := s.call(t, http.MethodGet, prometheusURL+"/api/v1/query?query="+url.QueryEscape(expression), "")
	reply.expect(t, http.StatusOK, "success")
	check(t, json.Unmarshal([]byte(reply.body), &answer))
	values := map[string]string{}
	for _, series := range answer.Data.Result {
		if value := series.Value[1].(string); value != "NaN" {
			values[series.Metric["component"]] = value
		}
	}
	return values
}

func (s *site) awaitSeries(t *testing.T, expression string) {
	eventually(t, func() error {
		if len(s.query(t, expression)) == 0 {
			return fmt.Errorf("no data for %s", expression)
		}
		return nil
	})
}

func (s *site) monitoring(t *testing.T) {
	wanted := map[string]string{"gateway": "1", "log": "1", "node-agent": "1", "operator": "1", "query": "1", "store": "1"}
	eventually(t, func() error {
		if up := s.query(t, "min by (component) (up)"); !maps.Equal(up, wanted) {
			return fmt.Errorf("the targets are %v", up)
		}
		return nil
	})

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(kubectl(t, "get", "configmap/quoth-dashboard", `--output=jsonpath={.data.quoth\.json}`)), &dashboard))
	var expressions []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expressions = append(expressions, strings.ReplaceAll(target.Expr, "$__rate_interval", "20m"))
		}
	}
	if len(expressions) < len(dashboard.Panels) || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard gave only %v", expressions)
	}
	alertsRestOn := regexp.MustCompile(`quoth_\w+`).FindAllString(read(t, "charts/monitoring/files/alerts.yaml"), -1)
	for _, expression := range append(expressions, alertsRestOn...) {
		s.awaitSeries(t, expression)
	}

	said := kubectl(t, "logs", "--selector=app.kubernetes.io/name=quoth", "--all-containers", "--ignore-errors", "--tail=-1") +
		s.call(t, http.MethodGet, prometheusURL+"/api/v1/series?match[]="+url.QueryEscape(`{job="quoth"}`), "").body
	expect(t, said, "serving shard 2 of people")
	for _, secret := range []string{askedKey, askedMember, "town 77", "guesser", "PRIVATE+KEY"} {
		if strings.Contains(said, secret) {
			t.Errorf("a log or a metric holds %q", secret)
		}
	}
}
