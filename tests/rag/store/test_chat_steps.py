import pytest
import sqlalchemy as sa

from istok.rag.base import open_base
from istok.rag.store.access.callers import Caller
from istok.rag.store.chats.sessions import Chats, Losses, read_messages
from istok.rag.values import Answer, Contact, Step


@pytest.mark.team
def test_steps_and_contacts_are_hidden_after_any_right_is_lost_even_if_nothing_is_cited(no_encoders):
    steps = [Step(tool="read", subject="payroll.py", ru="Читаю payroll.py", en="Reading payroll.py")]
    contacts = [Contact(name="@payroll", role="owner", uri="gitlab://team/payroll/payroll.py")]
    refusal = Answer(mode="rag", answer="Не знаю", found=False, steps=steps, contacts=contacts)
    chats = Chats(open_base().database, Caller("user1"))
    chats.record(chat := chats.create().id, "Какой оклад?", refusal, list)
    stored = chats.read(chat)[1][1]
    assert (stored.steps, stored.contacts) == (steps, contacts)

    with open_base().database.reading() as connection:
        _, shown = read_messages(connection, sa.true(), Losses({(7, "repository"): 1}))
    assert "payroll" not in shown.model_dump_json()
