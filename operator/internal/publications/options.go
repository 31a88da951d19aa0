package publications

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

// options is a command line. Each value is joined to its option's name, so that no text can pass for another option.
type options []string

func (o *options) text(name string, values ...quothv1.Text) {
	for _, value := range values {
		if value != "" {
			*o = append(*o, "--"+name+"="+settings.Literal(string(value)))
		}
	}
}

func (o *options) number(name string, value int64) {
	if value != 0 {
		*o = append(*o, fmt.Sprintf("--%s=%d", name, value))
	}
}

func (o *options) size(name string, value *resource.Quantity) {
	if value != nil {
		*o = append(*o, fmt.Sprintf("--%s=%d", name, value.Value()))
	}
}

func (o *options) flag(name string, isSet bool) {
	if isSet {
		*o = append(*o, "--"+name)
	}
}

// publishOptions are those that workers and the logging Job share.
func publishOptions(publication *quothv1.Publication) options {
	o, given := options{"publish", "--name=" + publication.LogName(), "--json", "--report=" + reportFile}, publication.Spec.Options
	o.flag("force", given.Force && !publication.Status.Run.Scheduled)
	o.flag("change-settings", given.ChangeSettings && !publication.Status.Run.Scheduled)
	return o
}

func workerOptions(publication *quothv1.Publication) options {
	spec := publication.Spec
	o, given := publishOptions(publication), spec.Options
	o = append(o, fmt.Sprintf("--worker=$(JOB_COMPLETION_INDEX)/%d", spec.Workers))
	o.number("partitions", int64(spec.Partitions))
	o.text("mode", given.Mode)
	o.text("key", given.Key...)
	o.text("value", given.Value...)
	o.text("format", given.Format)
	o.text("delimiter", given.Delimiter)
	o.flag("no-header", given.NoHeader)
	o.number("header-line", given.HeaderLine)
	o.text("comment", given.Comment)
	o.text("encoding", given.Encoding)
	o.text("totals", given.Totals)
	o.text("sheet", given.Sheet)
	o.size("max-bytes", given.MaxBytes)
	o.text("normalize", given.Normalize)
	o.text("duplicates", given.Duplicates)
	o.flag("allow-long-values", given.AllowLongValues)
	o.number("record-size", given.RecordSize)
	o.number("dimensions", given.Dimensions)
	o.number("shards", given.Shards)
	o.size("memory", given.Memory)
	o.text("engine", given.Engine)
	o.number("batch", given.Batch)
	o.text("unset", given.Unset...)
	if spec.OPRFKey != nil {
		o.text("oprf-key", quothv1.Text(spec.OPRFKey.Public))
	}
	o = append(o, "--")
	for _, url := range spec.Source.URLs {
		o = append(o, settings.Literal(url))
	}
	return o
}
