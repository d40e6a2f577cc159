"""Each case is a true reply, and the change that makes a lie of it."""

import pytest

from istok.config import Settings
from istok.rag.encoders.loading import Encoders
from tests.support.evidence import CHI, NEST, checked, evidence_of

EVIDENCE = evidence_of(
    {
        "shipper/router.go": CHI,
        "tracker/events.ts": NEST,
        "rates.py": "def billable_weight(kilograms, litres):\n    return max(kilograms, litres / 5)\n",
        "carriers.md": (
            "| Перевозчик | Срок, дней | Страховка |\n|---|---|---|\n"
            "| Стрела | 2 | да |\n| Вектор | 9 | нет |\n"
        ),
        "ops.md": (
            "Events are kept for 180 days. The replica lag must be below 16 MB.\n"
            "Failed webhooks go to a dead-letter queue. The state is in PostgreSQL 15.\n"
            "Shipper has 14 workers.\n"
            "Stop it with `kubectl -n delivery scale deploy/shipper --replicas=0`.\n"
            "Try `helm upgrade shipper ./chart --dry-run` first.\n"
        ),
        "outage.md": "Сбой длился 45 минут. Алерт — 8 минут. Поиск занял 22 минуты, ремонт — 15 минут.",
        "traffic.md": "Europe gives 20% of traffic, Asia 41% and Africa 9%. The pilot was on June 3.",
        "disks.csv": 'Диск,Объём (ГБ),"Месячная цена, руб."\nМалый,40,300\nБольшой,80,500\n',
        "halls.md": "The pilot was in hall 7.",
        "failover.md": (
            "Use this when the alert has been firing for 5 minutes. Expect about 20 minutes of downtime.\n"
            "Never run a failover while a backup is being restored."
        ),
    }
)


def assert_only_the_lie_goes(reply, true, false, encoders=None):
    assert checked(reply, EVIDENCE, encoders=encoders).removed == []
    assert checked(reply.replace(true, false), EVIDENCE, encoders=encoders).removed


@pytest.mark.parametrize(
    ("reply", "true", "false"),
    [
        ("`GET /healthz`", "/healthz", "/api/parcels/healthz"),
        ("```sh\ncurl -X DELETE http://localhost/api/parcels/42\n```", "/api/parcels", ""),
        ("```sh\ncurl http://localhost/tracking/RU1/events\n```", "curl", "curl -X PUT"),
        ("`GET /tracking/:number/events` returns the parcel's events, newest first.", "newest", "oldest"),
        ("| Путь | Зачем |\n|---|---|\n| `GET /healthz` | Проверка работоспособности |", "GET", "PUT"),
        ("`cancelParcel` — 409 и `SHP_2004`.", "409", "404"),
        ("В router.go 3 маршрута.", "3", "5"),
        ("```python\nweight = billable_weight(2.5, 40)\n```", "billable", "chargeable"),
        ("| Что | Стрела | Вектор |\n|---|---|---|\n| Страховка | Да | Нет |", "Нет", "Да"),
        ("Диск Малый — 40 ГБ при месячной цене 300 рублей.", "40", "80"),
        ("Стрела: срок — 2 дня.", "дня", "часа"),
        ("Стрела — 2 дня.", "2", "9"),
        ("The replica lag must be under 16 MB.", "under", "over"),
        ("The replica lag must be no more than 16 MB.", "no more", "more"),
        ("Failed webhooks go to a dead-letter queue (DLQ).", "DLQ", "SQS"),
        ("It uses PostgreSQL 15 for the state.", "15", "14"),
        ("```sh\nkubectl -n delivery scale deploy/shipper --replicas=0\n```", "-n delivery ", ""),
        ("Try `helm upgrade` first.", "upgrade", "upgrade shipper ./chart"),
        ("Europe gives 20% of the total traffic.", "20", "50"),
        ("The pilot was in hall 7.", "7", "3"),
        ("Всего сбой длился 45 минут: алерт 8, поиск 22 и ремонт 15.", "22", "23"),
    ],
)
def test_words_alone_tell_the_lie(reply, true, false):
    assert_only_the_lie_goes(reply, true, false)


@pytest.mark.parametrize(
    ("reply", "true", "false"),
    [
        ("Ожидаемый простой — около 20 минут (источник: failover.md).", "20", "5"),
        ("Нельзя переключаться во время восстановления из копии (источник: failover.md).", "Нельзя", "Можно"),
        ("Перевозчик Стрела довозит посылки за 2 дня (источник: carriers.md).", "2 дня", "9 дней"),
    ],
)
def test_the_embedder_tells_the_lie_in_a_retelling(reply, true, false):
    assert_only_the_lie_goes(reply, true, false, Encoders(Settings()))
