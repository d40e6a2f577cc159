"""Возвраты: деньги, которые отправляются обратно на карту."""

from billing import acquirer, ledger
from fastapi import APIRouter

router = APIRouter()


@router.post("/v1/refunds")
def create_refund(payment_id: str, amount: int) -> dict:
    """Вернуть платёж целиком или частично. Возврат возможен в течение 90 дней после оплаты."""
    return ledger.add_refund(payment_id, amount)


@router.get("/v1/refunds/{refund_id}")
def get_refund(refund_id: str) -> dict:
    """Узнать состояние возврата: pending, approved или sent."""
    return ledger.refund(refund_id)


@router.post("/v1/refunds/{refund_id}/approve")
def approve_refund(refund_id: str, approver: str) -> dict:
    """Подтвердить возврат. Подтверждение нужно для сумм больше 50 000 рублей."""
    return acquirer.send_back(ledger.approve(refund_id, approver))
