package scenario

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

func needsRealClock(g Given) bool { return g.Setting.Name == "url" || g.Setting.Name == "start-at" }

func (g Given) virtual() bool {
	return g.Setting.Name == "clock" && slices.Contains(g.Values, string(result.Virtual))
}

func (v *Values) virtual() bool { return slices.Contains(v.Get("clock"), string(result.Virtual)) }

// check refuses what is wrong with the values whatever cells they make.
func (v *Values) check() error {
	for _, g := range v.given {
		if err := v.checkOwner(g); err != nil {
			return err
		}
		if other, found := v.rival(g); found {
			return v.located(v.members[g.Owner].refuse(conflict(g.Setting, other.Setting)))
		}
		if needsRealClock(g) && v.virtual() {
			return fmt.Errorf("--%s needs the real clock, so it cannot be used in a simulation", g.Setting.Name)
		}
	}
	switch cells := v.combinations(); {
	case cells > MaxCells:
		return fmt.Errorf("the matrix has more than %d cells", MaxCells)
	case cells*len(v.order) > maxMemberCells:
		return fmt.Errorf("cells times flows and services must be at most %s", units.Count(maxMemberCells))
	}
	return nil
}

func conflict(a, b *Setting) error {
	if a.Name == "url" {
		a, b = b, a
	}
	if b.Name == "url" {
		return fmt.Errorf("--%s sets up the embedded broker, so it cannot be used with --url", a.Name)
	}
	return fmt.Errorf("--%s and --%s cannot be used together", a.Name, b.Name)
}

// check refuses the combinations of settings that cannot work.
func (s *Scenario) check() error {
	producers, consumers, stdinReaders := 0, 0, 0
	if s.Definitions == input.Stdin {
		stdinReaders++
	}
	for m, view := range s.views(flowScope) {
		if err := view.checkFlow(); err != nil {
			return m.refuse(err)
		}
		if producers += view.Producers; view.Traffic == input.Stdin {
			stdinReaders++
		}
	}
	for m, view := range s.views(serviceScope) {
		if err := view.checkService(); err != nil {
			return m.refuse(err)
		}
		consumers += view.Consumers
	}
	switch {
	case stdinReaders > 1:
		return errors.New("--definitions and --traffic cannot both read stdin, nor can two flows")
	case s.Bindings < s.Queues:
		return fmt.Errorf("--bindings %d would leave some of the %d queues unbound", s.Bindings, s.Queues)
	case s.Workload == "headers" && max(s.Bindings, s.Keys) > maxHeaderSets:
		return fmt.Errorf("the headers workload takes at most %s bindings and keys", units.Count(maxHeaderSets))
	case s.QueueType != "" && s.QueueArgs["x-queue-type"] != nil:
		return errors.New("--queue-type and --queue-arg x-queue-type cannot be used together")
	case s.Count > 0 && int64(s.Backlog) > s.Count:
		return fmt.Errorf("--backlog %d is more than --count %d, which includes it", s.Backlog, s.Count)
	case producers > MaxProducers:
		return fmt.Errorf("the flows have more than %s producers in all", units.Count(MaxProducers))
	case consumers > MaxConsumers:
		return fmt.Errorf("the services have more than %s consumers in all", units.Count(MaxConsumers))
	case producers*s.Batch > maxBatched:
		return fmt.Errorf("--producers times --batch must be at most %s", units.Count(maxBatched))
	case s.Side != "":
		return s.checkLive()
	}
	return nil
}

// checkFlow checks the view of one flow.
func (s *Scenario) checkFlow() error {
	switch {
	case len(s.Flows) > 1 && !s.Flow.OpenLoop():
		return errors.New("with several flows, each needs a rate or rate-steps")
	case s.RateSteps != nil && !slices.ContainsFunc(s.RateSteps, func(step Step) bool { return step.Rate > 0 }):
		return errors.New("--rate-steps needs a step with a rate above 0")
	case s.Flow.pass() > MaxDuration:
		return fmt.Errorf("--rate-steps lasts longer than %v", MaxDuration)
	case !s.Embedded() && s.Size.Mean()*float64(max(s.InFlight, s.Backlog, s.Producers)) > MaxHeldBytes:
		return fmt.Errorf("--size times --in-flight, --backlog or --producers must be at most %s on a real broker",
			humanize.IBytes(MaxHeldBytes))
	}
	return nil
}

// checkService checks the view of one service.
func (s *Scenario) checkService() error {
	const rounding = 1e-12
	switch {
	case s.AutoAck && s.AckEvery > 1:
		return errors.New("--ack-every cannot be used with --auto-ack, which sends no acknowledgements")
	case s.AutoAck && s.Fails():
		return errors.New("--reject and --requeue cannot be used with --auto-ack, which settles a message as it is sent")
	case s.Reject+s.Requeue > 1+rounding:
		return fmt.Errorf("--reject %s and --requeue %s are more than 100%% of attempts",
			percent.format(s.Reject), percent.format(s.Requeue))
	case !s.Unlimited() && s.AckEvery > s.Prefetch:
		return fmt.Errorf("--ack-every %d would stall at --prefetch %d: a consumer never holds enough messages to acknowledge",
			s.AckEvery, s.Prefetch)
	case s.Concurrency > 1 && s.AckEvery > 1:
		return errors.New("--ack-every cannot be used with --concurrency: one acknowledgement would cover messages still being worked on")
	case s.Consumers == 0:
		return errors.New("--consumer-steps needs a step with consumers")
	case s.ConsumerSteps != nil && s.Backlog > 0:
		return errors.New("--consumer-steps cannot be used with --backlog, whose consumers join one by one: start with a step of 0 instead")
	case s.Service.pass() > MaxDuration:
		return fmt.Errorf("--consumer-steps lasts longer than %v", MaxDuration)
	case len(s.Work) > s.Consumers:
		return fmt.Errorf("--work gives %d speeds, but --consumers is %d for each queue", len(s.Work), s.Consumers)
	}
	return nil
}

func (m Matrix) check() error {
	first := m.Cells[0]
	switch runs := len(m.Cells) * first.Repeat; {
	case runs > MaxRuns:
		return fmt.Errorf("%d cells with --repeat %d make more than %s runs", len(m.Cells), first.Repeat, units.Count(MaxRuns))
	case runs > 1 && !first.StartAt.IsZero():
		return errors.New("--start-at starts one run, so it cannot be used with a matrix or --repeat")
	}
	acks := false
	for service, view := range first.views(serviceScope) {
		acks = acks || !view.AutoAck
		if view.AutoAck && slices.Contains(m.Swept, qualified(service.name, "prefetch")) {
			return service.refuse(errEqualPrefetch)
		}
	}
	if !acks && slices.Contains(m.Swept, "prefetch") {
		return errEqualPrefetch
	}
	return nil
}

var errEqualPrefetch = errors.New("a list for --prefetch would compare equal cells, as --auto-ack ignores it")
