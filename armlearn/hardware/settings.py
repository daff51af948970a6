"""The base of every table of settings that a user writes."""

from pydantic import BaseModel, ConfigDict


class SettingsTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
