"""What a document says of a point: it is met, contradicted or not stated.

Likeness and words find the evidence. Words, amounts and then a model read it, and the first that
can decide does. A search or a review is a loop around the pass, which asks for those verdicts.
"""
