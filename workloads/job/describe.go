package job

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// describe says how the job is set up, in the terms of a copy of its scenario.
func (j *Job) describe(s scenario.Scenario) {
	s.InFlight, s.Confirm, s.Warmup = int(j.Window.Copies), j.Confirm, j.Warmup
	j.Params = s.Params()
	j.Notes = slices.Clone(j.Plan.Notes)
	if !j.Broker.Remote && j.LongestBody() > target.StampSize {
		j.Notes = append(j.Notes, "The embedded broker passes bodies by reference, so size only fills the queues' byte limits.")
	}
	if slices.ContainsFunc(j.Services, func(s Service) bool { return s.AutoAck }) {
		j.Notes = append(j.Notes, "With auto-ack the broker ignores the prefetch.")
	}
	j.noteQueues()
	j.MatcherChosen = s.Matcher != scenario.Find("matcher").Default
	j.nameUndrained()

	services := j.Services
	if s.Services == nil {
		services = services[:min(len(services), 1)] // they are alike
	}
	for i := range services {
		for _, work := range services[i].Work {
			addForm(j, services[i].Name, "work", work, result.Nanoseconds)
		}
	}
	for i := range j.Flows {
		addForm(j, j.Flows[i].Name, "size", j.Flows[i].Size, result.Bytes)
	}
	if j.Timed {
		j.listAssumptions(services)
	}
}

// noteQueues names the queues that do not behave as their settings suggest.
func (j *Job) noteQueues() {
	var standing, otherVersion []string
	version := j.Plan.Topology.Version
	prioritized := slices.ContainsFunc(j.Plan.Messages, func(m core.Message) bool { return m.Priority > 0 })
	for i, members := range j.ServicesOf {
		q, name, consumers, returns := &j.Plan.Queues[i], j.Plan.Topology.Queues[i].Name, 0, false
		for _, member := range members {
			s := &j.Services[member]
			consumers, returns = consumers+s.Consumers, returns || s.Requeue > 0
		}
		if q.Reached && q.SingleActive && consumers > 1 {
			standing = append(standing, name)
		}
		if q.Reached && q.Type == core.Quorum && version != core.RabbitMQ42 && !j.Broker.Remote && (prioritized || returns) {
			otherVersion = append(otherVersion, name)
		}
	}
	if standing != nil {
		j.Notes = append(j.Notes,
			"Under single active consumer, one consumer works and the others stand by: "+text.Some(standing, text.Printable)+".")
	}
	if otherVersion != nil {
		j.Notes = append(j.Notes, fmt.Sprintf("Quorum queues follow RabbitMQ %v here. On %v, which exported the file, their priorities "+
			"and delivery limit differ: %s.", core.RabbitMQ42, version, text.Some(otherVersion, text.Printable)))
	}
}

// nameUndrained warns of the queues where messages would pile up for good. For dead letters that is the purpose.
func (j *Job) nameUndrained() {
	var fed, parked []string
	for i := range j.Plan.Queues {
		switch q, name := &j.Plan.Queues[i], j.Plan.Topology.Queues[i].Name; {
		case !q.Reached || !q.Holding || q.Discards || q.Onward != nil:
		case q.Fed:
			fed = append(fed, name)
		default:
			parked = append(parked, name)
		}
	}
	if fed != nil {
		j.Undrained = append(j.Undrained, fmt.Sprintf("Traffic reaches %s, which nothing drains: add a service, "+
			"or messages only pile up there.", text.Some(fed, strconv.Quote)))
	}
	if parked != nil {
		j.Undrained = append(j.Undrained,
			fmt.Sprintf("Dead letters can reach %s, which nothing drains, so they stay there.", text.Some(parked, strconv.Quote)))
	}
}

func addForm[T ~int | ~int64](j *Job, owner, setting string, d dist.Dist[T], unit result.Unit) {
	if _, own := j.Params[owner+"."+setting]; own {
		setting = owner + "." + setting
	}
	listed := func(f result.Form) bool { return f.Setting == setting && f.Text == d.String() }
	if d.Varies() && !slices.ContainsFunc(j.Forms, listed) {
		j.Forms = append(j.Forms, result.Form{
			Setting: setting, Text: d.String(), Unit: unit, Mean: d.Mean(), P50: float64(d.Quantile(0.5)), P99: float64(d.Quantile(0.99)),
		})
	}
}

func (j *Job) listAssumptions(services []Service) {
	constant := func(work dist.Dist[time.Duration]) bool { return !work.Varies() && work.Max() > 0 }
	if slices.ContainsFunc(services, func(s Service) bool { return slices.ContainsFunc(s.Work, constant) }) {
		j.Assumed = append(j.Assumed, result.ConstantWork)
	}
	if j.OpenLoop && slices.ContainsFunc(j.Flows, func(f Flow) bool { return !f.Poisson }) {
		j.Assumed = append(j.Assumed, result.EvenArrivals)
	}
	if !j.Broker.Remote && slices.ContainsFunc(services, func(s Service) bool { return s.RTT == 0 }) {
		j.Assumed = append(j.Assumed, result.NoRoundTrip)
	}
}
