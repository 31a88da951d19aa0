mod impostors;
mod machine;
mod prediction;
mod serving;
mod thief;
