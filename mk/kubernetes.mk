# The chart, its images, and the tests against a real API server and on a real cluster.

CHART_VERSION := $(shell sed -n 's/^version: //p' Chart.yaml)
CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
LAB_IMAGES := .tools/cluster-images
WITH_CLUSTER_TOOLS := PATH="$(CURDIR)/bin:$(CURDIR)/.tools/helm/bin:$(CURDIR)/.tools/cluster/bin:$(CURDIR)/.tools/coredns/bin:$(CURDIR)/.tools/firewall/bin:$(CURDIR)/.tools/prometheus/usr/bin:$(CURDIR)/.tools/seaweedfs/bin:$$PATH"
HELM := .tools/helm/bin/helm
SCRIPTS += $(wildcard images/*.sh e2e/cluster/lab/*.sh)

.PHONY: build-cluster-programs helm chart images generate lab-images test-operator test-cluster lint-chart

build-go: build-cluster-programs
build-cluster-programs: go fresh-bin
	$(GO) build -ldflags=-w -o bin/quoth-witness ./merkle-commit/server/cmd/quoth-witness
	$(GO) build -ldflags=-w -o bin/quoth-store ./services/shard-store
	$(GO) build -ldflags=-w -o bin/quoth-node-agent ./services/node-agent
	$(GO) build -ldflags=-w -o bin/quoth-operator ./operator/cmd/quoth-operator

helm: go
	@scripts/setup.sh helm

chart: helm ## Package the Helm chart into dist/
	$(HELM) package --destination dist .

images: build ## Build the chart's three images into dist/, with no daemon or registry
	@scripts/setup.sh images
	for image in quoth quoth-dev quoth-keylime; do images/build.sh $$image dist/$$image-image.tar $$image:$(CHART_VERSION) || exit; done

generate: go ## Derive the custom resources' definitions from their Go types
	$(GO) run $(CONTROLLER_GEN) object crd paths=./operator/api/... output:crd:dir=charts/operator/crds

# The tests mostly wait, so more of them run at once than there are cores.
test-operator: build helm ## Test the operator against a real API server, or run one test with RUN=TestDatasets/set; needs micromamba
	@scripts/setup.sh envtest
	$(GO) test -tags envtest -count=1 -parallel=32 -run '$(RUN)' ./operator/internal/controllers

lab-images: build python
	@scripts/setup.sh cluster
	@scripts/setup.sh seaweedfs
	$(MAKE) $(LAB_IMAGES)/envoy.tar $(LAB_IMAGES)/quoth-keylime.tar
	e2e/cluster/lab/own-images.sh $(LAB_IMAGES) $(CHART_VERSION)

$(LAB_IMAGES)/envoy.tar: e2e/cluster/lab/outside-images.sh images/lib.sh
	$< $(LAB_IMAGES)

$(LAB_IMAGES)/quoth-keylime.tar: $(wildcard images/*) Chart.yaml
	images/build.sh quoth-keylime $@ registry.lab/quoth/quoth-keylime:$(CHART_VERSION) $(foreach host,lab example,registry.$(host)/quoth/quoth-keylime:next)

test-cluster: lab-images helm appliance qemu ## Test the chart on a real three-node cluster; needs root and micromamba
	$(GO) test -c -tags cluster -o bin/support/cluster.test ./e2e/cluster
	$(WITH_CLUSTER_TOOLS) e2e/cluster/lab/with-cluster.sh $(LAB_IMAGES) bin/support/cluster.test -test.v -test.timeout 35m

lint: lint-chart
lint-chart: helm
	$(HELM) lint --quiet --strict --set global.profile=dev --set monitoring.prometheusOperator=true .
