package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/result"
)

// Live holds the settings of the two commands that work on what a broker already has.
type Live struct {
	// Side is empty for the commands that run a private copy.
	Side result.Side

	Watch        []string
	MaxDepth     int // 0 until the job works out its default
	Reply        bool
	ReplyTimeout time.Duration

	From    []string // the queues to consume
	TakeAll bool
	Idle    time.Duration // 0 unless given
}

// Content is what publish puts in a flow's messages.
type Content struct {
	Body    string // a file
	Headers core.Table

	ContentType, ContentEncoding, CorrelationID, ReplyTo, Expiration, MessageID, Type, UserID, AppID string
	Timestamp                                                                                        bool
}

// defaultConfirms is the confirm window of publish, which without confirms could vouch for nothing.
const defaultConfirms = 1000

// The groups of settings that only one side has.
const (
	contentGroup = "Messages"
	serviceGroup = "Your services"
	takingGroup  = "Queues"
)

// Serves reports whether a side has the setting. The empty side stands for the commands that run a private copy.
func (s *Setting) Serves(side result.Side) bool {
	among := func(names ...string) bool { return slices.Contains(names, s.Name) }
	switch {
	case s.Group == contentGroup || s.Group == serviceGroup:
		return side == result.Publishing
	case s.Group == takingGroup:
		return side == result.Consuming
	case side == "" || among(TLSSettings...) || among("url", "connections", "seed", "duration", "count", "max-p99", "min-rate", SetFlag):
		return true
	case side == result.Consuming:
		return s.scope == serviceScope || among("min-fairness")
	}
	return s.scope == flowScope || among("batch", "in-flight", "warmup", "confirm", "persistent", "instance", "start-at")
}

// HelpFor returns the setting's help and default on a side.
func (s *Setting) HelpFor(side result.Side) (help, preset string) {
	switch string(side) + " " + s.Name {
	case "publish rate":
		return "messages a second in all, on a schedule", ""
	case "publish count":
		return "send this many messages in all; without a rate, as fast as possible", ""
	case "publish confirm":
		return "unconfirmed messages that a producer may have; 0 turns confirms off", fmt.Sprint(defaultConfirms)
	case "publish warmup":
		return "unmeasured load before the window", ""
	case "publish in-flight":
		return "most requests that await a reply (default 10000 with a rate, else one for each producer)", ""
	case "consume count":
		return "end after this many deliveries", ""
	case "consume duration":
		return "end after this long", ""
	case "consume consumers":
		return "consumers on each queue", "1"
	}
	return s.Help, s.Default
}

func contentSettings() []*Setting {
	property := func(name, help string, x syntax[string], at func(*Content) *string) *Setting {
		return &Setting{Name: name, Operand: "TEXT", Help: help, field: one(x, func(s *Scenario) *string { return at(&s.Content) })}
	}
	short := syntax[string]{format: identity, parse: func(value string) (string, error) { return value, amqpjson.CheckName("it", value) }}
	lifetime := syntax[string]{format: identity, parse: func(value string) (string, error) {
		ms, err := whole(0, core.MaxTTL.Milliseconds()).parse(value)
		return fmt.Sprint(ms), err
	}}
	settings := []*Setting{{
		Name: "body", Operand: "FILE", Kind: Path, Help: "send this file as it is, but for {{seq}}, {{uuid}} and {{now}} (- is stdin)",
		field: one(someText, func(s *Scenario) *string { return &s.Body }), excludes: []string{"size"},
		unused: unless(func(s *Scenario) bool { return s.Side == result.Publishing }, "only publish sends it"),
	}, {
		Name: "header", Short: "H", Operand: "NAME=TEXT", Kind: List, Help: "a string header, or a typed one, NAME:=JSON; repeatable",
		field: tableField(traffic.ParseField, func(s *Scenario) *core.Table { return &s.Headers }),
	},
		property("content-type", "such as application/json", short, func(c *Content) *string { return &c.ContentType }),
		property("content-encoding", "such as gzip", short, func(c *Content) *string { return &c.ContentEncoding }),
		property("message-id", "with placeholders, as in a body", short, func(c *Content) *string { return &c.MessageID }),
		property("correlation-id", "with placeholders, as in a body", short, func(c *Content) *string { return &c.CorrelationID }),
		property("reply-to", "a queue for replies, which mqbench does not read", short, func(c *Content) *string { return &c.ReplyTo }),
		property("expiration", "time to live, in milliseconds", lifetime, func(c *Content) *string { return &c.Expiration }),
		property("type", "the type property", short, func(c *Content) *string { return &c.Type }),
		property("user-id", "the user-id property, which must be the login's", short, func(c *Content) *string { return &c.UserID }),
		property("app-id", "the app-id property", short, func(c *Content) *string { return &c.AppID }),
		{
			Name: "timestamp", Help: "set the timestamp property to the time of sending",
			field: one(boolean, func(s *Scenario) *bool { return &s.Timestamp }), omitted: "false",
		},
	}
	for _, s := range settings {
		s.scope = flowScope
	}
	return settings
}

var queueName = syntax[string]{format: identity, parse: func(value string) (string, error) {
	if value == "" || strings.HasPrefix(value, "amq.rabbitmq.reply-to") {
		return "", errors.New("must name a queue")
	}
	return value, amqpjson.CheckName("a queue's name", value)
}}

func serviceSettings() []*Setting {
	return []*Setting{{
		Name: "watch", Operand: "QUEUE", Kind: List, Help: "report this queue's depth, and how fast its consumers drain it; repeatable",
		field: many(queueName, func(s *Scenario) *[]string { return &s.Watch }),
	}, {
		Name: "max-depth", Operand: "N", Help: "stop when a watched queue holds this many (default 10000, or 256 MB of bodies)",
		field:  one(whole(1, MaxInFlight), func(s *Scenario) *int { return &s.MaxDepth }),
		unused: unless(func(s *Scenario) bool { return s.Watch != nil }, "it needs --watch"),
	}, {
		Name: "reply", Help: "ask for a reply to each message, by direct reply-to, and time that",
		field: one(boolean, func(s *Scenario) *bool { return &s.Reply }), omitted: "false",
	}, {
		Name: "reply-timeout", Operand: "TIME", Default: "5s", Help: "silence after which the missing replies count as lost",
		field:  one(span(time.Millisecond, MaxWait), func(s *Scenario) *time.Duration { return &s.ReplyTimeout }),
		unused: unless(func(s *Scenario) bool { return s.Reply }, "it needs --reply"),
	}}
}

func takingSettings() []*Setting {
	return []*Setting{{
		Name: "queue", Operand: "QUEUE", Kind: List, Help: "a queue to consume, which must exist; repeatable",
		field:  many(queueName, func(s *Scenario) *[]string { return &s.From }),
		unused: unless(func(s *Scenario) bool { return s.Services == nil }, "the services name the queues"),
	}, {
		Name: "take-all", Help: "also take, and so destroy, messages that publish did not send",
		field: one(boolean, func(s *Scenario) *bool { return &s.TakeAll }),
	}, {
		Name: "idle", Operand: "TIME", Help: "end when nothing has come for this long (default without --duration: 1m at first, then 5s)",
		field: one(runTime, func(s *Scenario) *time.Duration { return &s.Idle }), omitted: "0s",
	}}
}

// halfOf returns what a side runs of a system.
func halfOf(side result.Side) scope {
	if side == result.Consuming {
		return serviceScope
	}
	return flowScope
}

// fillLive gives a side its own defaults, and drops the half of a system that is the user's to run.
func (v *Values) fillLive(s *Scenario) {
	if !s.WarmupGiven {
		s.Warmup = 0
	}
	if s.Side == result.Publishing {
		if s.Services = nil; !v.Has("confirm") {
			s.Confirm = defaultConfirms
		}
		return
	}
	if s.Flows = nil; !v.Has("duration") {
		s.Duration = 0
		for _, view := range s.views(serviceScope) {
			s.Duration = max(s.Duration, view.Service.pass())
		}
	}
}

// checkLive refuses what a side lacks, and what could harm a user's messages.
func (s *Scenario) checkLive() error {
	switch {
	case s.Embedded():
		return fmt.Errorf("%s works on a real broker: give --url", s.Side)
	case s.Side == result.Consuming && s.From == nil && s.Services == nil:
		return errors.New("give the queue to consume with --queue")
	case s.Watch != nil && s.Confirm == 0:
		return errors.New("--watch needs confirms, which tell what has reached the queue")
	case s.Side == result.Publishing && !s.Reply && s.InFlight > 0:
		return errors.New("--in-flight needs --reply, as publish does not see other messages consumed: give --watch and --max-depth")
	case s.Side == result.Publishing && !s.Reply && s.Thresholds.MaxP99 > 0:
		return errors.New("--max-p99 needs --reply, as publish has no other latency: give it to consume")
	case s.Side == result.Publishing && !s.Reply && s.Watch == nil && s.Thresholds.MinRate > 0:
		return errors.New("--min-rate needs --watch or --reply, as publish sees no other deliveries")
	}
	check := (*Scenario).checkPublishing
	if s.Side == result.Consuming {
		check = (*Scenario).checkConsuming
	}
	for m, view := range s.views(halfOf(s.Side)) {
		if err := check(view); err != nil {
			return m.refuse(err)
		}
	}
	return nil
}

func (s *Scenario) checkPublishing() error {
	switch {
	case s.Exchange == "" && s.RoutingKeys == nil && s.Traffic == "":
		return errors.New("say where to publish: give --exchange and --routing-key, -k QUEUE for the default exchange, or --traffic")
	case !s.Flow.OpenLoop() && s.Count == 0:
		return errors.New("give --rate or --count, as publishing flat out could fill the broker")
	case s.Reply && (s.CorrelationID != "" || s.ReplyTo != ""):
		return errors.New("--correlation-id and --reply-to cannot be used with --reply, which sets both")
	}
	return nil
}

func (s *Scenario) checkConsuming() error {
	switch {
	case s.AutoAck && !s.TakeAll:
		return errors.New("--auto-ack needs --take-all: the broker drops each message as it sends it, whoever published it")
	case s.AutoAck && s.Count > 0:
		return errors.New("--count cannot be kept with --auto-ack, as the broker would send, and drop, more")
	case s.TakeAll && s.Fails():
		return errors.New("--reject and --requeue cannot be used with --take-all, " +
			"as attempts are counted by what publish puts in a message")
	}
	return nil
}
