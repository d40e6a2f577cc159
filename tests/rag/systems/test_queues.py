"""Who publishes and consumes what, with names that come through constants, settings and wrappers."""

import pytest

from tests.support.code_facts import map_of

# A producer's files, a consumer's files, and the name that joins them.
SYSTEMS = {
    "Spring Kafka through properties": (
        {
            "Sender.java": """import org.springframework.kafka.core.KafkaTemplate;
                class Sender {
                    KafkaTemplate<String, Bill> bills;
                    @Value("${billing.topics.paid}") String topic;
                    void paid(Bill bill) { bills.send(topic, bill); }
                }""",
            "application.yml": "billing: {topics: {paid: '${PAID_TOPIC:bill.paid}'}}",
        },
        {
            "Topics.java": 'class Topics { static final String PAID = "bill.paid"; }',
            "Mailer.java": "class Mailer { @KafkaListener(topics = {Topics.PAID}) void handle() {} }",
        },
        "bill.paid",
    ),
    "sarama through an outbox and envconfig": (
        {
            "outbox.go": """package a
                const PaidTopic = "bill-paid"
                func Save() { store(Row{Destination: PaidTopic}) }""",
            "kafka.go": """package a
                import "github.com/IBM/sarama"
                func (p *P) Flush(row Row) { p.BuildMessage(row.Destination) }
                func (p *P) Failed(m Sent) { report(Row{Destination: m.Topic}) }
                func (p *P) BuildMessage(topic string) { p.in <- &sarama.ProducerMessage{Topic: topic} }""",
        },
        {
            "config.go": """package b
                type Config struct {
                    TopicNames []string `default:"bill-paid" split_words:"true"`
                }""",
            "main.go": """package b
                import "github.com/IBM/sarama"
                func handle(config Config) { group.Consume(ctx, config.TopicNames, handler) }""",
        },
        "bill-paid",
    ),
    "kafka-go with nested settings and a list": (
        {
            "main.go": """package a
                import "github.com/segmentio/kafka-go"
                func send() { w.WriteMessages(ctx, kafka.Message{Topic: s.cfg.Topics.Paid.Name}) }""",
            "config.yaml": "name: billing\ntopics: {paid: {name: bill_paid}, due: {name: bill_due}}",
        },
        {
            "main.go": """package b
                import "github.com/confluentinc/confluent-kafka-go/kafka"
                func handle() { c.SubscribeTopics(s.getTopics(), nil) }""",
            "topics.go": 'package b\nfunc (s S) getTopics() []string { return []string{"bill_paid"} }',
        },
        "bill_paid",
    ),
    "pika with a variable, and a binding with a wildcard": (
        {
            "send.py": """import os, pika
                def send(channel):
                    channel.basic_publish(exchange="bills", routing_key=os.environ.get("KEY"), body=b"")""",
            ".env.example": "KEY=bill.paid",
        },
        {
            "main.js": """const amqp = require("amqplib");
                async function handle(channel) {
                    const { queue } = await channel.assertQueue("");
                    await channel.bindQueue(queue, "bills", "bill.*");
                    channel.consume(queue, (message) => {});
                }"""
        },
        "bill.paid",
    ),
    "amqp091 with a declared queue": (
        {
            "main.go": """package a
                import amqp "github.com/rabbitmq/amqp091-go"
                func send() {
                    q, err := ch.QueueDeclare("bills", true, false, false, false, nil)
                    ch.PublishWithContext(ctx, "", q.Name, false, false, amqp.Publishing{})
                }"""
        },
        {
            "Main.cs": """using RabbitMQ.Client;
                class A { void handle() { channel.BasicConsume(queue: "bills", consumer: c); } }"""
        },
        "bills",
    ),
    "NestJS and NATS": (
        {
            "bills.ts": """import { ClientProxy } from "@nestjs/microservices";
                import { Events } from "./events";
                class Bills {
                    constructor(private client: ClientProxy) {}
                    pay(res) { this.client.emit(Events.Paid, {}); res.send("done"); }
                }""",
            "events.ts": "export enum Events { Paid = 'bill.paid', Due = 'bill.due' }",
        },
        {"main.py": 'import nats\nasync def handle(nc):\n    await nc.subscribe("bill.>", cb=print)'},
        "bill.paid",
    ),
    "MassTransit": (
        {"A.cs": "class A { IPublishEndpoint _out; void Pay() { _out.Publish(new BillPaid { Id = 1 }); } }"},
        {"B.cs": "using MassTransit; class handle : IConsumer<BillPaid> {}"},
        "BillPaid",
    ),
    "Celery": (
        {"pay.py": 'def pay(app, clock):\n    app.send_task("mail.receipt")\n    clock.delay(1)'},
        {"tasks.py": 'from celery import shared_task\n@shared_task(name="mail.receipt")\ndef handle(): ...'},
        "mail.receipt",
    ),
}


def services(**folders):
    files = {
        f"{folder}/{name}": text.replace("\n" + " " * 16, "\n")
        for folder, own in folders.items()
        for name, text in {**own, **({} if folder == "common" else {"Dockerfile": "FROM x"})}.items()
    }
    return {service.name: service for service in map_of(files).services}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_producer_leads_to_its_consumer_s_code(system):
    producer, consumer, topic = SYSTEMS[system]
    found = services(billing=producer, mailer=consumer)
    [sent] = found["billing"].publishes
    [(peer, place)] = sent.peers
    assert (sent.stated.fact.name, peer) == (topic, "mailer")
    assert place.fact.owner.endswith("handle")
    assert not (found["billing"].consumes or found["mailer"].publishes or found["billing"].gaps)


def test_a_library_s_base_class_counts_for_the_services_that_extend_it():
    base = "import {Stan} from 'nats'; abstract class %s { run() { this.stan.%s(this.subject); } }"
    found = services(
        common={"in.ts": base % ("Listener", "subscribe"), "out.ts": base % ("Publisher", "publish")},
        billing={"paid.ts": "class Paid extends Publisher<Bill> { subject = 'paid'; }"},
        mailer={"paid.ts": "class OnPaid extends Listener<Bill> { subject = 'paid'; }"},
    )
    [sent] = found["billing"].publishes
    assert [(peer, place.uri) for peer, place in sent.peers] == [("mailer", "file:///shop/mailer/paid.ts#L1")]
    assert not found["billing"].consumes


def test_a_program_that_only_consumes_is_a_service_though_nothing_deploys_it():
    code = 'package main\nimport "github.com/nats-io/nats.go"\nfunc main() { nc.Subscribe("paid", handle) }'
    [service] = map_of({"mail/go.mod": "module mail", "mail/cmd/run/main.go": code}).services
    assert (service.name, len(service.consumes)) == ("mail", 1)


def test_a_name_that_no_file_gives_is_a_gap_and_no_edge():
    code = "from kafka import KafkaProducer\ndef send(producer, row):\n    producer.send(row.name, b'')"
    found = services(billing={"send.py": code, "app.yml": "service: {name: billing}"})["billing"]
    assert not found.publishes
    assert [(gap.fact.value, gap.fact.line) for gap in found.gaps] == [("publishes", 3)]


def peers(service):
    return sorted({name for each in service.publishes for name, _ in each.peers})


def test_a_copy_of_a_consumer_that_is_never_called_consumes_nothing():
    copy = {"listen.py": "import nats\ndef listen(bus):\n    bus.subscribe('paid')"}
    found = services(
        billing={**copy, "main.py": "import nats\nbus.publish('paid', b'')"},
        mailer={**copy, "main.py": "listen(bus)"},
    )
    assert (peers(found["billing"]), found["billing"].consumes) == (["mailer"], ())


def test_a_message_follows_its_exchange_and_a_binding_that_the_publisher_made():
    bind = "ch.queue_bind(queue='%s', exchange='%s', routing_key='paid')\n"
    consume = "ch.basic_consume(queue='%s', on_message_callback=handle)\n"
    publish = "ch.basic_publish(exchange='bills', routing_key='paid', body=b'')"
    found = services(
        billing={"a.py": "import pika\n" + bind % ("letters", "bills") + publish},
        mailer={"b.py": "import pika\n" + consume % "letters"},
        payroll={"c.py": "import pika\n" + bind % ("wages", "staff") + consume % "wages"},
    )
    assert (peers(found["billing"]), found["billing"].consumes) == (["mailer"], ())


def test_a_program_that_consumes_through_a_library_is_a_service_and_the_library_is_not():
    files = {
        "bus/go.mod": "module shop/bus",
        "bus/bus.go": """package bus
import "github.com/nats-io/nats.go"
func ListenTo(subject string) { nc.Subscribe(subject, handle); http.HandleFunc("/health", ok) }""",
    }
    for name in ("mail", "sms"):
        files[f"{name}/go.mod"] = f"module shop/{name}\nrequire shop/bus v0.0.0 // indirect"
        files[f"{name}/main.go"] = f'package main\nfunc main() {{ bus.ListenTo("{name}.send") }}'
    consumed = {each.name: [it.stated.fact.name for it in each.consumes] for each in map_of(files).services}
    assert consumed == {"mail": ["mail.send"], "sms": ["sms.send"]}


STREAM = "import org.springframework.cloud.stream.annotation.*;\n"
BINDINGS = "spring.cloud.stream.bindings: {%s: {destination: bill.paid}, %s: {destination: mail.sent}}"
STREAMS = {
    "an interface": {
        "A.java": STREAM + 'interface A { String IN = "paid"; @Input(IN) C in(); @Output("sent") C out(); }',
        "application.yml": BINDINGS % ("paid", "sent"),
    },
    "methods' names": {
        "A.java": STREAM + "interface A { @Input C paid(); @Output C sent(); }",
        "application.yml": BINDINGS % ("paid", "sent"),
    },
    "another file's constants": {
        "Names.java": 'class Names { static final String IN = "paid", OUT = "sent"; }',
        "A.java": STREAM + "class A { @StreamListener(Names.IN) @SendTo(Names.OUT) B f(B b) { return b; } }",
        "application.yml": BINDINGS % ("paid", "sent"),
    },
    "no destinations": {
        "A.kt": STREAM
        + 'class A {\n@StreamListener @SendTo("mail.sent")\nfun f(@Input("bill.paid") b: B) = b\n}'
    },
    "built-in bindings": {
        "A.java": STREAM + "class A { @StreamListener(Sink.INPUT) @SendTo(Source.OUTPUT) B f(B b) {} }",
        "application.yml": BINDINGS % ("input", "output"),
    },
    "a function": {"application.yml": BINDINGS % ("f-in-0", "f-out-0")},
    "a function's renamed bindings": {
        "application.yml": BINDINGS % ("paid", "sent")
        + "\nspring.cloud.stream.function.bindings: {f-in-0: paid, f-out-0: sent}"
    },
}


@pytest.mark.parametrize("files", STREAMS.values(), ids=STREAMS)
def test_a_binding_of_spring_cloud_stream_leads_to_its_topic(files):
    [service] = map_of({"Dockerfile": "FROM scratch", "App.java": "class App {}", **files}).services
    found = [{each.stated.fact.name for each in side} for side in (service.consumes, service.publishes)]
    assert (found, service.gaps) == ([{"bill.paid"}, {"mail.sent"}], ())
