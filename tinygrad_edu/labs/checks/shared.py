"""The hints that more than one lab gives."""

SUM_RULE = "The backward function of a sum passes `grad` on to both inputs."
PRODUCT_RULE = "The derivative of a product with respect to one factor is the other factor."
POWER_RULE = "In the derivative of a power, the exponent becomes a factor, and then drops by one."
AT_ZERO = "The derivative must also work where an input is 0, so do not divide by the input."
FAN_OUT = "A node that is used twice gets two contributions. Look for `=` where they must add up."
TOO_DEEP = "This graph is too deep for recursion. Loop over the topological order instead."
