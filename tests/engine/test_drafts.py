from assay_core.engine.drafts import Drafter
from assay_core.model.episode import Episode


def test_an_episode_hides_its_own_prompt_when_another_thread_drafts_in_between():
    mine, other = Episode("mine", "my prompt"), Episode("other", "another prompt")

    class Interrupted(Drafter):
        """Acts out a live run's thread switch, just after the texts of `mine` are cached."""

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "_hidden_for" and value[0] is mine:
                self.hidden(other)

    assert Interrupted(None, None, True).hidden(mine) == ["my prompt"]
